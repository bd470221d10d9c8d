"""A user's settings, which other modules share."""

import dataclasses
import threading
import types

RATE = 0.001
UNSET = object()
LOCK = threading.Lock()


@dataclasses.dataclass
class Options:
    width: int = 8
    seed: int = -1
    tags: list = dataclasses.field(default_factory=list)


class Defaults:
    depth = 1


OPTIONS = Options()
GUARDED = types.SimpleNamespace(rate=0.001, lock=LOCK)
