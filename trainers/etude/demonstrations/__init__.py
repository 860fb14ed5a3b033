"""Recorded episodes: reading them for a behavior, and writing them as a Minari dataset."""
