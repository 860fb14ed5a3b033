"""Etude: a reinforcement-learning trainer."""
