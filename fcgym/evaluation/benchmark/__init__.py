"""The benchmark: its tasks and tracks, its score, and the shipped baselines."""
