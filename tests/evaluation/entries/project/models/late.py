"""A module in a folder that has no __init__.py."""

VERSION = "first"
