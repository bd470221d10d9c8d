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
    """Each field is also an option of the envs and of `GameBatch`, under the same name.

    Raises:
        ValueError: if a number is out of range, or a switch is not True or False.
    """

    free_cells: int = MAX_CELLS
    """How many cells a deal has, 0 to 4. A game under way keeps its own."""
    ranks: int = N_RANKS
    """How many of the highest ranks are dealt, 1 to 13. The others start at home."""
    autoplay: bool = True
    """Safe cards go home by themselves."""
    take_back: bool = True
    """A card may come back from a foundation."""
    supermoves: bool = True
    """A run of cards may move at once."""
    mask_repeats: bool = False
    """No move may lead to a position that the game has been in."""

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
        """The rules that stand among other options or settings. The rest keep their defaults."""
        return cls(**{name: options[name] for name in RULE_NAMES if name in options})

    def replace(self, **changes: Any) -> Self:
        """These rules with some changed."""
        return dataclasses.replace(self, **changes)

    def as_options(self) -> dict[str, Any]:
        """As keywords for an env or a `GameBatch`."""
        return {name: getattr(self, name) for name in RULE_NAMES}

    @functools.cached_property
    def switches(self) -> int:
        """A bit for each rule that is on, as the kernels take them."""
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
