"""The run folder: its lock, checkpoints, result files and timers."""
