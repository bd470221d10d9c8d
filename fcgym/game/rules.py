"""The rules in force, as one value that is passed whole."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from fcgym.errors import whole_number
from fcgym.kernels.cards import N_RANKS
from fcgym.kernels.position import MAX_CELLS
from fcgym.kernels.rules import SWITCHES


@dataclasses.dataclass(frozen=True)
class Rules:
    """An immutable set of the FreeCell rules in force in a game.

    Each field is also an option of the envs and of `GameBatch`, under the same name.

    Raises:
        ValueError: if a number is out of range, or a boolean field is not True or False.
    """

    free_cells: int = MAX_CELLS
    """The number of free cells in a new deal, 0 to 4. A game under way keeps its own number."""
    ranks: int = N_RANKS
    """The number of ranks dealt, 1 to 13, from the king down. The rest start on the foundations."""
    autoplay: bool = True
    """Whether safe cards, which no later move can need, go to the foundations automatically."""
    take_back: bool = True
    """Whether a card may move from a foundation back to a column."""
    supermoves: bool = True
    """Whether a run of cards, descending in alternating colours, may move as one action."""
    mask_repeats: bool = False
    """Whether the action mask excludes moves to a position that the game has already been in."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "free_cells", checked_cells(self.free_cells))
        object.__setattr__(self, "ranks", checked_ranks(self.ranks))
        for name in SWITCHES:
            value = getattr(self, name)
            if not isinstance(value, bool | np.bool_):
                raise ValueError(f"{name} must be True or False, not {value!r}")
            object.__setattr__(self, name, bool(value))

    @classmethod
    def among(cls, options: Mapping[str, Any]) -> Self:
        """Build rules from a mapping of options, ignoring the keys that are not rules.

        A rule that the mapping lacks keeps its default.
        """
        return cls(**{name: options[name] for name in RULE_NAMES if name in options})

    def replace(self, **changes: Any) -> Self:
        """Return a copy of these rules with the given fields changed."""
        return dataclasses.replace(self, **changes)

    def as_options(self) -> dict[str, Any]:
        """Return the rules as a dict of keyword arguments for an env or a `GameBatch`."""
        return {name: getattr(self, name) for name in RULE_NAMES}

    @functools.cached_property
    def switches(self) -> int:
        """The boolean rules as a bit mask, the form that the compiled kernels take."""
        return sum(bit for name, bit in SWITCHES.items() if getattr(self, name))


def checked_cells(free_cells: object) -> int:
    return whole_number("free_cells", free_cells, 0, MAX_CELLS)


def checked_ranks(ranks: object) -> int:
    return whole_number("ranks", ranks, 1, N_RANKS)


RULE_NAMES = tuple(field.name for field in dataclasses.fields(Rules))
STANDARD_RULES = Rules()


@functools.cache
def board_rules(take_back: bool = True) -> Rules:
    """The rules of a `Board` and of a written game, in which nothing moves by itself."""
    return Rules(autoplay=False, take_back=bool(take_back))
