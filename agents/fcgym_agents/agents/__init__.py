"""The agents: baselines, policies and search."""
