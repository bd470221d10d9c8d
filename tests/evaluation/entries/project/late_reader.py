"""A module that reads a setting as it is imported, inside a run."""

import settings

RATE = settings.RATE
