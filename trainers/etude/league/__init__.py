"""Self-play: who plays each game, the snapshots of past policies, and their ratings."""
