"""A module that is first imported inside a run."""

VERSION = "first"
