"""Exact verdicts, short and shortest solutions and hints."""
