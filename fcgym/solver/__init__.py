"""Exact verdicts, short solutions and hints."""
