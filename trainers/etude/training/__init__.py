"""Building a run's parts from its settings, and the one loop that samples, trains, reports and saves."""
