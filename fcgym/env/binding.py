"""Kernels that are bound to their arguments' types, and so skip numba's check at each call."""

from collections.abc import Callable
from typing import Any

from fcgym.arrays import Array
from fcgym.kernels.jit import for_arguments_like

_BOUND: dict[tuple[Any, ...], Callable[..., Any]] = {}


def bound(kernel: Callable[..., Any], *arrays: Array) -> Callable[..., Any]:
    """Cache the binding, which takes numba a millisecond and is needed by each copy of an env."""
    key = (kernel, *(_type_of(array) for array in arrays))
    if key not in _BOUND:
        _BOUND[key] = for_arguments_like(kernel, *arrays)
    return _BOUND[key]


def _type_of(array: Array) -> tuple[Any, ...]:
    flags = array.flags
    return array.dtype, array.ndim, flags.c_contiguous, flags.f_contiguous, flags.writeable
