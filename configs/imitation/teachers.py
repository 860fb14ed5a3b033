"""Scripted rules to record demonstrations from."""

from vault import RIGHT_DOORS


def swing(observation):
    """For MountainCar-v0: push the way that the car is moving."""
    _, velocity = observation
    return 2 if velocity >= 0 else 0


def walk(room):
    """For Vault: take the right door."""
    return RIGHT_DOORS[room]
