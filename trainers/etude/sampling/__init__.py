"""A policy and environments in; rollouts and finished episodes out."""
