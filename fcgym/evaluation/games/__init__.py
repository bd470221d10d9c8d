"""Agents on deals, beside the solver: playing, judging, explaining, and showing the games."""
