"""An agent plays in copies of its owner's env, behind whatever wrappers that has."""
