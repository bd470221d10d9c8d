"""The version number."""

__version__ = "0.5.0"
"""The version of fcgym, as a string."""
