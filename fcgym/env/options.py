"""The options that the single and the vector env share, and how episodes end."""

import enum
from collections.abc import Collection
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from fcgym.errors import whole_number
from fcgym.game.deals import DealSpec
from fcgym.game.piles import checked_cells
from fcgym.kernels import episodes
from fcgym.kernels.cards import N_RANKS

ENV_ID = "FreeCell-v0"
MAX_STEPS = 300
OBSERVATIONS = ("cards", "grid", "compact")
RENDER_MODES = ("ansi", "rgb_array", "human")


class EndReason(enum.IntEnum):
    """The values of `info["end_reason"]`. A truncated episode is still PLAYING."""

    PLAYING = episodes.PLAYING
    WON = episodes.WON
    DEAD_END = episodes.DEAD_END
    ONLY_REPEATS = episodes.ONLY_REPEATS
    ILLEGAL_ACTION = episodes.ILLEGAL_ACTION


def one_of(name: str, value: object, choices: Collection[str | None]) -> None:
    if not isinstance(value, str | None) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


@dataclass(frozen=True)
class Options:
    """docs/environment.md explains each."""

    observation: str = "cards"
    deals: DealSpec = "train"
    solvable_only: bool = False
    free_cells: int = 4
    ranks: int = N_RANKS
    autoplay: bool = True
    take_back: bool = True
    mask_repeats: bool = False
    reward: str = "progress"
    illegal_action: str = "ignore"

    def __post_init__(self) -> None:
        one_of("observation", self.observation, OBSERVATIONS)
        one_of("reward", self.reward, ("progress", "sparse"))
        one_of("illegal_action", self.illegal_action, ("ignore", "terminate", "raise"))
        checked_cells(self.free_cells)
        whole_number("ranks", self.ranks, 1, N_RANKS)
        for name in ("solvable_only", "autoplay", "take_back", "mask_repeats"):
            if not isinstance(value := getattr(self, name), bool | np.bool_):
                raise ValueError(f"{name} must be True or False, not {value!r}")

    @classmethod
    def from_keywords(cls, keywords: dict[str, Any]) -> "Options":
        known = [field.name for field in fields(cls)]
        for name in keywords:
            if name not in known:
                raise TypeError(f"unknown option {name!r}; the options are {', '.join(known)}")
        return cls(**keywords)
