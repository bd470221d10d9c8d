"""Has an agent play in copies of the user's own env, with all its wrappers."""
