"""Reaching a Ray cluster, and getting users' code to its nodes. No file system is assumed to be shared."""
