"""What this machine and this process offer: cores, memory, signals and users' code."""
