"""The options that GameBatch and the envs share, and how episodes end."""

import enum
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from fcgym.env.observations import Observation, check_observation
from fcgym.errors import one_of, whole_number
from fcgym.game.deals import Deals, DealSpec
from fcgym.game.rules import RULE_NAMES, STANDARD_RULES, Rules
from fcgym.kernels import episodes
from fcgym.solver.batch import LARGEST_MAX_NODES
from fcgym.solver.solvable import SOLVABLE_NODES

MAX_STEPS = 300
"""The time limit of every task: the number of steps after which an episode is truncated."""
RENDER_MODES = ("ansi", "rgb_array", "human")

_Class = TypeVar("_Class", bound=type)
Reward: TypeAlias = str | Callable[[Any, Any], ArrayLike]
"""A name, or a function from the GameBatch before a step and after it to an array (n,)."""


class EndReason(enum.IntEnum):
    """The reason why an episode terminated, as in `info["end_reason"]`."""

    PLAYING = episodes.PLAYING
    """The game is not over. A truncated episode also has this value."""
    WON = episodes.WON
    """All cards are on the foundations."""
    DEAD_END = episodes.DEAD_END
    """No legal move is left."""
    ONLY_REPEATS = episodes.ONLY_REPEATS
    """Every move leads to an earlier position, which `mask_repeats` forbids."""
    ILLEGAL_ACTION = episodes.ILLEGAL_ACTION
    """An illegal action ended the game, under `illegal_action="terminate"`."""


@dataclass(frozen=True)
class Options:
    """The validated options of an env or a batch. docs/environment.md explains them."""

    observation: Observation = "cards"
    deals: DealSpec | Deals = "train"
    solvable_only: bool | int = False
    rules: Rules = STANDARD_RULES
    reward: Reward = "progress"
    illegal_action: str = "ignore"

    def __post_init__(self) -> None:
        check_observation(self.observation)
        if not callable(self.reward):
            one_of("reward", self.reward, ("progress", "sparse"))
        one_of("illegal_action", self.illegal_action, ("ignore", "terminate", "raise"))
        if not isinstance(self.solvable_only, bool | np.bool_):
            whole_number(
                "solvable_only, if not True or False,", self.solvable_only, 2, LARGEST_MAX_NODES
            )

    @classmethod
    def from_keywords(cls, keywords: dict[str, Any]) -> "Options":
        """Users give each rule as a keyword of its own."""
        for name in keywords:
            if name not in NAMES:
                # TorchRL retries without a keyword only if the message has Python's own wording.
                raise TypeError(
                    f"FreeCell got an unexpected keyword argument {name!r}; "
                    f"the options are {', '.join(NAMES)}"
                )
        others = {name: value for name, value in keywords.items() if name not in RULE_NAMES}
        return cls(rules=Rules.among(keywords), **others)

    def as_keywords(self) -> dict[str, Any]:
        keywords: dict[str, Any] = {}
        for name, value in vars(self).items():
            keywords |= self.rules.as_options() if name == "rules" else {name: value}
        return keywords

    @property
    def draw_nodes(self) -> int:
        """The solver's node budget for each deal drawn under `solvable_only`."""
        is_switch = isinstance(self.solvable_only, bool | np.bool_)
        return SOLVABLE_NODES if is_switch else int(self.solvable_only)


NAMES = tuple(Options().as_keywords())


def refusal_to_set(name: str) -> AttributeError:
    advice = "make another"
    if name in ("ranks", "free_cells"):
        advice = "pass it to reset in `options`, or make another"
    return AttributeError(f"cannot set {name!r}, which is fixed when an env is made: {advice}")


def _fixed(name: str) -> property:
    def read(env: Any) -> Any:
        """The value of the option with this name. It is read-only once the env is made."""
        return env._settings[name]

    def refuse(_env: object, _value: object) -> None:
        raise refusal_to_set(name)

    return property(read, refuse)


def fixed_options(*others: str) -> Callable[[_Class], _Class]:
    """Let an env show its `_settings` as attributes, and refuse `env.ranks = 5`."""

    def decorate(cls: _Class) -> _Class:
        for name in (*NAMES, *others):
            setattr(cls, name, _fixed(name))
        return cls

    return decorate
