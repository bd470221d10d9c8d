"""The errors that bad input raises."""

import contextlib
import operator
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from fcgym.arrays import Array


class InvalidBoardError(ValueError):
    """The `ValueError` for text or piles of cards that do not describe a FreeCell position."""


class InvalidMoveError(ValueError):
    """The `ValueError` for text or values that do not describe a move."""


class IllegalMoveError(ValueError):
    """The `ValueError` for a well-formed move that the rules forbid in the given position."""


class NoDisplayError(ValueError):
    """A window was asked for where there is no screen."""


@contextlib.contextmanager
def naming_place(place: str, kind: type[ValueError]) -> Iterator[None]:
    """Re-raise a ValueError as `kind`, with `place` prefixed to its message."""
    try:
        yield
    except ValueError as error:
        raise kind(f"{place}: {error}") from None


def quoted(word: str, most: int = 20) -> str:
    """Quote a user's word for a message, cut to `most` characters."""
    return repr(word if len(word) <= most else word[:most] + "...")


def one_of(name: str, value: object, choices: Collection[str | None]) -> None:
    if not isinstance(value, str | None) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def whole_number(name: str, value: Any, low: int, high: int | None = None) -> int:
    """Return `value` as an int, or raise a ValueError that names it and its range."""
    with contextlib.suppress(TypeError):
        number = operator.index(value)  # Gymnasium's wrappers make 0-d arrays of numbers
        if not isinstance(value, bool) and low <= number and (high is None or number <= high):
            return number
    allowed = f"of at least {low}" if high is None else f"from {low} to {high}"
    raise ValueError(f"{name} must be a whole number {allowed}, not {value!r}")


def whole_numbers(name: str, values: Any, low: int, high: int, size: int) -> Array:
    """Check one integer for all games, or one for each, and return a new int64 array (size,)."""
    given = np.array(values)
    if given.shape not in ((), (size,)):
        raise ValueError(f"expected {name} for each of {size} games, not the shape {given.shape}")
    if given.dtype.kind not in "iu" or ((given < low) | (given > high)).any():
        for value in given.ravel().tolist():
            whole_number(name, value, low, high)
    return np.full(size, given, np.int64)
