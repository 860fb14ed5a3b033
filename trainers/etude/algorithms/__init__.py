"""The algorithms: networks, targets and losses, and nothing else."""
