"""The errors that bad input raises."""

import numbers


class InvalidBoardError(ValueError):
    """Text or piles that are not a FreeCell position."""


class InvalidMoveError(ValueError):
    """Text that is not a move."""


class IllegalMoveError(ValueError):
    """A move that the rules forbid in this position."""


def whole_number(name: str, value: object, low: int, high: int | None = None) -> int:
    """Return `value` as an int, or raise a ValueError that names it and its range."""
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        number = int(value)
        if low <= number and (high is None or number <= high):
            return number
    allowed = f"of at least {low}" if high is None else f"from {low} to {high}"
    raise ValueError(f"{name} must be a whole number {allowed}, not {value!r}")
