"""A user's method, in a module."""

from pathlib import Path

import settings
from settings import OPTIONS, UNSET


def version():
    return "first"


def activation():
    return "relu"


def describe(options=OPTIONS, unset=UNSET):
    import late
    import models.late

    with settings.LOCK:
        return {
            "versions": [version(), late.VERSION, models.late.VERSION],
            "settings": [settings.RATE, options.width, settings.Defaults.depth, activation()],
            "held_beside_a_lock": settings.GUARDED.rate,
            "seed": OPTIONS.seed,
            "is_intact": unset is UNSET and settings.Options().tags == [],
            "folder": Path(__file__).parent.name,
        }
