"""The records that every package shares: spaces, episodes, trajectories, statistics and random streams."""
