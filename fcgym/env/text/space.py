"""A Text space that works in AsyncVectorEnv's shared memory.

AsyncVectorEnv reads the memory once, expecting a live view, and deep-copies the view at each step.
Gymnasium's own Text space returns plain strings, which would never update.
"""

import ctypes
import multiprocessing
from collections.abc import Sequence
from typing import Any

from gymnasium import spaces
from gymnasium.vector import utils


class SharedText(spaces.Text):
    pass


class _View(Sequence[str]):
    def __init__(self, memory: list[Any]) -> None:
        self._memory = memory

    def __len__(self) -> int:
        return len(self._memory)

    def __getitem__(self, index: Any) -> Any:
        return self.__deepcopy__({})[index]

    def __deepcopy__(self, _memo: dict[int, Any]) -> tuple[str, ...]:
        return tuple(text.value for text in self._memory)


@utils.create_shared_memory.register(SharedText)
def _create(space: SharedText, n: int = 1, ctx: Any = multiprocessing) -> list[Any]:
    return [ctx.RawArray(ctypes.c_wchar, space.max_length + 1) for _ in range(n)]


@utils.read_from_shared_memory.register(SharedText)
def _read(_space: SharedText, shared_memory: list[Any], n: int = 1) -> _View:
    return _View(shared_memory)


@utils.write_to_shared_memory.register(SharedText)
def _write(_space: SharedText, index: int, value: str, shared_memory: list[Any]) -> None:
    shared_memory[index].value = value
