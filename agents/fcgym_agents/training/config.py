"""A training run's settings, checked. docs/training.md explains each.

A key's default never changes, so that a config means the same in every release.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import AliasChoices, BeforeValidator, Field, PlainSerializer, PlainValidator

from fcgym import Board, Deals
from fcgym.env import CARD_FEATURES, MAX_STEPS, OBSERVATIONS, TASKS
from fcgym_agents import parts
from fcgym_agents.training import held_out
from fcgym_agents.training.registry import ALGORITHMS, our_trainer

MOST_ROLLOUT_STEPS = 2**22
_TASK_RULES = ("free_cells", "ranks", "take_back", "mask_repeats")


def _unquoted(value: Any) -> Any:
    """A number in quotes, as templates write it, is text to YAML."""
    if isinstance(value, str):
        for number_type in (int, float):
            with suppress(ValueError):
                return number_type(value)
    return value


def _whole(value: Any) -> Any:
    """`2e6` is a float to YAML."""
    value = _unquoted(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _between(low: int, high: int) -> Any:
    return Field(ge=low, le=high), BeforeValidator(_whole)


def _listed(value: Any) -> Any:
    return list(value) if isinstance(value, list | tuple) else [value]


def _own_or(*names: str) -> Any:
    """One of these names, or a user's part, by its name or as an object."""

    def check(value: Any) -> str:
        if callable(value):
            return parts.Given(value)
        if isinstance(value, str) and (value in names or parts.NAME.fullmatch(value)):
            return value
        choices = f"{', '.join(map(repr, names))}, or " if names else ""
        raise ValueError(f"must be {choices}'module:attribute', not {value!r:.80}")

    return PlainValidator(check), PlainSerializer(lambda name: "".join(name), return_type=str)


def _as_text(*kinds: type) -> Callable[[Any], Any]:
    return lambda value: str(value) if isinstance(value, kinds) else value


def _deals_as_text(deals: Any) -> Any:
    return str(Deals.parse(deals)) if type(deals) in (int, range, list) else deals


Steps = Annotated[int, *_between(1, 10**15)]
Games = Annotated[int, *_between(1, 2**16)]
Width = Annotated[int, *_between(1, 1024)]
Fraction = Annotated[float, Field(ge=0, le=1), BeforeValidator(_unquoted)]
Chance = Annotated[float, Field(ge=0, lt=1), BeforeValidator(_unquoted)]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_unquoted)]
Cells = Annotated[int, *_between(0, 4)]
CellsInTurn = Annotated[list[Cells], BeforeValidator(_listed)]
Ranks = Annotated[int, *_between(1, 13)]
DealList = Annotated[str, BeforeValidator(_deals_as_text)]


class Section(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", strict=True, frozen=True)


class Env(Section):
    id: str = "FreeCell-v0"
    observation: Annotated[str, *_own_or(*OBSERVATIONS)] = "cards"
    deals: DealList = "train"
    solvable_only: Annotated[bool | int, BeforeValidator(_unquoted)] = False
    free_cells: Cells = 4
    ranks: Ranks = 13
    take_back: bool = False
    supermoves: bool = True
    mask_repeats: bool = True
    reward: Annotated[str, *_own_or("progress", "sparse")] = "progress"
    max_episode_steps: Annotated[int, *_between(1, 10**6)] = MAX_STEPS

    @pydantic.model_validator(mode="before")
    @classmethod
    def _a_task_sets_its_options(cls, given: Any) -> Any:
        if not isinstance(given, dict) or "id" not in given:
            return given
        name = str(given["id"]).removeprefix("fcgym:")
        if name not in TASKS:
            raise ValueError(f"the id must be one of {', '.join(TASKS)}, not {name!r:.80}")
        options = dict(TASKS[name].options)
        rules = {"free_cells": 4, "ranks": 13} | options if options else {}
        for key in _TASK_RULES:
            if key in rules and _unquoted(given.get(key, rules[key])) != rules[key]:
                raise ValueError(f"{name} has {key}={rules[key]}; a curriculum can vary the games")
        own = {key: value for key, value in options.items() if key in cls.model_fields}
        return own | given | {"id": name}

    @pydantic.field_validator("deals")
    @classmethod
    def _held_out_deals_stay_out(cls, deals: str) -> str:
        held_out.refuse_deals(Deals.parse(deals))
        return deals


class Network(Section):
    kind: Annotated[str, *_own_or("cards", "graph", "mlp")] = "cards"
    args: dict[str, pydantic.JsonValue] = {}
    card_width: Width = 32
    mixing_layers: Annotated[int, *_between(0, 32)] = 0
    message_width: Annotated[int, *_between(1, 128)] = 8
    move_width: Annotated[int, *_between(2, 4096)] = 64
    masked_features: Annotated[list[str], BeforeValidator(_listed)] = Field(
        default=[], validation_alias=AliasChoices("masked_features", "hidden_features")
    )

    @pydantic.field_validator("masked_features")
    @classmethod
    def _features_exist(cls, names: list[str]) -> list[str]:
        for name in names:
            if name not in CARD_FEATURES:
                raise ValueError(f"{name!r} is not a feature of the observation")
        return names

    @property
    def hidden_features(self) -> list[str]:
        return self.masked_features


class Optimiser(Section):
    kind: Literal["muon", "adam"] = "muon"
    learning_rate: Weight = 6e-3
    final_learning_rate: Weight = 0.0
    weight_decay: Weight = 0.0
    batch_size: Annotated[int, *_between(2, MOST_ROLLOUT_STEPS)] = 512


class PPO(Section):
    envs: Games = 256
    rollout_steps: Annotated[int, *_between(2, 2**16)] = 32
    epochs: Annotated[int, *_between(1, 1000)] = 1
    gamma: Fraction = 0.997
    gae_lambda: Fraction = 0.9
    clip_range: Weight = 0.2
    value_weight: Weight = 0.5
    entropy_weight: Weight = 0.01
    final_entropy_weight: Weight = 0.0
    keep: Annotated[float, Field(gt=0, le=1), BeforeValidator(_unquoted)] = 1.0
    retry_lost: Chance = 0.0
    rewind_lost: Chance = 0.0
    rewind_steps: Annotated[int, *_between(1, 1000)] = 12

    @pydantic.model_validator(mode="after")
    def _fits(self) -> Self:
        if self.envs * self.rollout_steps > MOST_ROLLOUT_STEPS:
            raise ValueError(f"envs times rollout_steps may be at most {MOST_ROLLOUT_STEPS:,}")
        if self.retry_lost + self.rewind_lost >= 1:
            raise ValueError("retry_lost and rewind_lost must add up to less than 1")
        return self


class Stage(Section):
    free_cells: CellsInTurn = []
    ranks: Ranks | None = None
    until_steps: Steps | None = None
    until_win_rate: Fraction | None = None

    def is_over(self, steps: int, win_rate: float) -> bool:
        rate = math.inf if self.until_win_rate is None else self.until_win_rate
        return steps >= (self.until_steps or math.inf) or win_rate >= rate


class Curriculum(Section):
    free_cells: CellsInTurn = []
    ranks: Annotated[list[Ranks], BeforeValidator(_listed)] = []
    follow_win_rates: bool = False
    stages: list[Stage] = []
    sampler: Annotated[str, *_own_or()] | None = None
    boards: Annotated[
        list[Annotated[str, BeforeValidator(_as_text(Board, Path))]], BeforeValidator(_listed)
    ] = []
    board_share: Fraction = 1.0

    @pydantic.field_validator("stages")
    @classmethod
    def _stages_end(cls, stages: list[Stage]) -> list[Stage]:
        for number, stage in enumerate(stages[:-1], 1):
            if stage.until_steps is None and stage.until_win_rate is None:
                raise ValueError(f"stage {number} never ends: give until_steps or until_win_rate")
        return stages


class Teacher(Section):
    games: Annotated[int, *_between(2, 2**16)] = 1024
    beam_width: Annotated[int, *_between(1, 2**14)] = 32
    verdict_weight: Weight = 1.0


class Validation(Section):
    every: Steps = 250_000
    deals: DealList = "32001-34000"
    ranks: Ranks | None = None
    agent: Literal["policy", "sample", "search"] = "policy"
    max_nodes: Annotated[int, *_between(1, 10**6)] = 100

    @pydantic.field_validator("deals")
    @classmethod
    def _test_deals_stay_out(cls, deals: str) -> str:
        if Deals.parse(deals).overlaps("test"):
            raise ValueError("validation may not use the test split")
        if Deals.parse(deals) == Deals.parse("hard"):
            raise ValueError("validation may not use the hard split")
        if len(Deals.parse(deals)) > 10**6:
            raise ValueError("validation may use at most 1,000,000 deals")
        return deals


class Config(Section):
    """A run's settings, as attributes by section. A wrong one raises a ValueError."""

    algorithm: Annotated[str, *_own_or(*ALGORITHMS)] = "ppo"
    algorithm_args: dict[str, pydantic.JsonValue] = {}
    steps: Steps = 1_000_000
    seed: Annotated[int, Field(ge=0), BeforeValidator(_whole)] = 0
    start_from: Annotated[str, BeforeValidator(_as_text(Path))] | None = None
    threads: Annotated[int, *_between(1, 1024)] | None = None
    device: str = "auto"
    precision: Literal["float32", "bfloat16"] = "float32"
    env: Env = Env()
    network: Network = Network()
    optimiser: Optimiser = Optimiser()
    ppo: PPO = PPO()
    curriculum: Curriculum = Curriculum()
    teacher: Teacher = Teacher()
    validation: Validation = Validation()

    @pydantic.model_validator(mode="before")
    @classmethod
    def _old_names(cls, given: Any) -> Any:
        return renamed(given) if isinstance(given, dict) else given

    @pydantic.model_validator(mode="after")
    def _parts_agree(self) -> Self:
        kind, observation = self.network.kind, self.env.observation
        if kind in ("cards", "graph") and observation not in ("cards", "raw"):
            raise ValueError(f"network.kind {kind!r} needs env.observation 'cards' or 'raw'")
        if kind == "mlp" and self.validation.agent == "search":
            raise ValueError("network.kind 'mlp' needs validation.agent 'policy' or 'sample'")
        if self.network.masked_features and (
            kind not in ("cards", "graph") or observation != "cards"
        ):
            raise ValueError(
                "network.masked_features is for our networks on the observation 'cards'"
            )
        if self.network.args and ":" not in kind:
            raise ValueError("network.args is for a network.kind of your own")
        task = TASKS[self.env.id]
        if task.options and self.validation.ranks not in (None, task.rules.ranks):
            raise ValueError(f"validation.ranks: {task.id} has ranks={task.rules.ranks}")
        if self.algorithm in ALGORITHMS:
            our_trainer(self.algorithm, kind).check(self)
        return self

    def own_parts(self) -> list[str]:
        """The names of those that are a user's."""
        env = self.env
        names = self.algorithm, self.network.kind, env.observation, env.reward
        return [name for name in (*names, self.curriculum.sampler or "") if ":" in name]

    @property
    def is_taught(self) -> bool:
        """Whether one of our algorithms that learn from the solver runs it."""
        return (
            self.algorithm in ALGORITHMS
            and our_trainer(self.algorithm, self.network.kind).learns_distances
        )

    @property
    def uses_sb3(self) -> bool:
        """Whether Stable-Baselines3 runs it."""
        return self.algorithm == "maskable_ppo" or self.network.kind == "mlp"

    @property
    def practice_cells(self) -> list[int]:
        """Another name for `curriculum.free_cells`."""
        return self.curriculum.free_cells


def renamed(settings: dict[str, Any]) -> dict[str, Any]:
    """Give `practice_cells` its present name."""
    rest = {key: value for key, value in settings.items() if key != "practice_cells"}
    section = rest.get("curriculum", {})
    if len(rest) == len(settings) or not isinstance(section, dict):
        return settings
    return rest | {"curriculum": section | {"free_cells": settings["practice_cells"]}}
