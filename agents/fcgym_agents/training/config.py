"""A training run's settings, checked. docs/training.md explains each.

The defaults are the standard task's recipe for PPO. recipes.py has how the others differ.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import pydantic
from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator

from fcgym import Board, Deals
from fcgym.env import CARD_FEATURES, MAX_STEPS, OBSERVATIONS, TASKS
from fcgym_agents.loading import as_name
from fcgym_agents.networks.settings import OUR_KINDS
from fcgym_agents.storage import user_code
from fcgym_agents.training import held_out
from fcgym_agents.training.recipes import over_recipe

ALGORITHMS = ("ppo", "pqn", "maskable_ppo", "imitation", "dagger", "tree_search", "distillation")
MOST_ROLLOUT_STEPS = 2**22
_TASK_RULES = ("free_cells", "ranks", "take_back", "mask_repeats")


def unquoted(value: Any) -> Any:
    """Convert a quoted number, as templates write it, to a number."""
    if isinstance(value, str):
        for number_type in (int, float):
            with suppress(ValueError):
                return number_type(value)
    return value


def _whole(value: Any) -> Any:
    """Convert a whole float to an int, since YAML reads `2e6` as a float."""
    value = unquoted(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _between(low: int, high: int) -> Any:
    return Field(ge=low, le=high), BeforeValidator(_whole)


def plain(value: Any) -> Any:
    """Convert NumPy values, mappings and sequences to built-in types, but keep a range lazy."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return {key: plain(inner) for key, inner in value.items()}
    is_list = isinstance(value, Sequence) and not isinstance(value, str | bytes | range)
    return [*map(plain, value)] if is_list else value


def _listed(value: Any) -> Any:
    return list(value) if isinstance(value, list | range) else [value]


def _own_or(*names: str) -> Any:
    """Accept one of these names, or a user's own part as `module:attribute` or as an object."""

    def check(value: Any) -> str:
        if callable(value):
            return user_code.Given(value)
        if isinstance(value, str) and (value in names or user_code.NAME.fullmatch(value)):
            return value
        choices = f"{', '.join(map(repr, names))}, or " if names else ""
        raise ValueError(f"must be {choices}'module:attribute', not {value!r:.80}")

    return PlainValidator(check), PlainSerializer(lambda name: "".join(name), return_type=str)


def _as_text(*kinds: type) -> Callable[[Any], Any]:
    return lambda value: str(value) if isinstance(value, kinds) else value


def _path_as_name(value: Any) -> Any:
    return as_name(value) if isinstance(value, Path) else value


def _deals_as_text(deals: Any) -> Any:
    return str(Deals.parse(deals)) if type(deals) in (int, range, list, Deals) else deals


Steps = Annotated[int, *_between(1, 10**15)]
Games = Annotated[int, *_between(1, 2**16)]
Width = Annotated[int, *_between(1, 1024)]
Fraction = Annotated[float, Field(ge=0, le=1), BeforeValidator(unquoted)]
Share = Annotated[float, Field(gt=0, le=1), BeforeValidator(unquoted)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(unquoted)]
Probability = Annotated[float, Field(ge=0, lt=1), BeforeValidator(unquoted)]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(unquoted)]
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
    solvable_only: Annotated[bool | int, BeforeValidator(unquoted)] = False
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
            if key in rules and unquoted(given.get(key, rules[key])) != rules[key]:
                raise ValueError(f"{name} has {key}={rules[key]}; a curriculum can vary the games")
        own = {key: value for key, value in options.items() if key in cls.model_fields}
        return own | given | {"id": name}

    @pydantic.field_validator("deals")
    @classmethod
    def _held_out_deals_stay_out(cls, deals: str) -> str:
        held_out.refuse_deals(Deals.parse(deals))
        return deals


class Network(Section):
    kind: Annotated[str, *_own_or(*OUR_KINDS, "mlp")] = "graph"
    args: dict[str, pydantic.JsonValue] = {}
    card_width: Width = 32
    mixing_layers: Annotated[int, *_between(0, 32)] = 2
    """The number of message-passing layers."""
    message_width: Annotated[int, *_between(1, 128)] = 8
    move_width: Annotated[int, *_between(2, 4096)] = 64
    masked_features: Annotated[list[str], BeforeValidator(_listed)] = []
    heads: dict[Annotated[str, Field(pattern=r"^[A-Za-z]\w*$")], Width] = {}

    @pydantic.field_validator("masked_features")
    @classmethod
    def _features_exist(cls, names: list[str]) -> list[str]:
        for name in names:
            if name not in CARD_FEATURES:
                raise ValueError(f"{name!r} is not a feature of the observation")
        return names


class Optimiser(Section):
    kind: Literal["muon", "adam"] = "muon"
    learning_rate: Weight = 6e-3
    final_learning_rate: Weight = 0.0
    weight_decay: Weight = 0.03
    batch_size: Annotated[int, *_between(2, MOST_ROLLOUT_STEPS)] = 256


class Rollouts(Section):
    envs: Games = 256
    rollout_steps: Annotated[int, *_between(2, 2**16)] = 16
    epochs: Annotated[int, *_between(1, 1000)] = 1
    gamma: Fraction = 0.997

    @pydantic.model_validator(mode="after")
    def _fits(self) -> Self:
        if self.envs * self.rollout_steps > MOST_ROLLOUT_STEPS:
            raise ValueError(f"envs times rollout_steps may be at most {MOST_ROLLOUT_STEPS:,}")
        return self


class PPOSettings(Rollouts):
    gae_lambda: Fraction = 0.6
    clip_range: Weight = 0.2
    value_weight: Weight = 4.0
    """The coefficient of the value loss, which SB3 calls `vf_coef`."""
    entropy_weight: Weight = 0.04
    """The initial coefficient of the entropy bonus, which SB3 calls `ent_coef`."""
    final_entropy_weight: Weight = 0.01
    keep: Share = 0.25
    """Advantage filtering: the fraction of a rollout to learn from, by largest |advantage|."""
    retry_lost: Probability = 0.0
    rewind_lost: Probability = 0.5
    rewind_steps: Annotated[int, *_between(1, 1000)] = 12

    @pydantic.model_validator(mode="after")
    def _some_games_are_new(self) -> Self:
        if self.retry_lost + self.rewind_lost >= 1:
            raise ValueError("retry_lost and rewind_lost must add up to less than 1")
        return self


class PQNSettings(Rollouts):
    gamma: Fraction = 0.99
    q_lambda: Fraction = 0.6
    advantage_scale: Positive = 0.05
    temperature: Positive = 0.02
    final_temperature: Positive = 0.003
    keep: Share = 0.5
    """The fraction of a rollout to learn from, by largest |return - value|."""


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
    every: Steps = 150_000
    deals: DealList = "32001-34000"
    ranks: Ranks | None = None
    agent: Literal["policy", "sample", "search"] = "policy"
    max_nodes: Annotated[int, *_between(1, 10**6)] = 100

    @pydantic.field_validator("deals")
    @classmethod
    def _test_deals_stay_out(cls, deals: str) -> str:
        if Deals.parse(deals).overlaps("test"):
            raise ValueError("validation may not use the test split")
        if Deals.parse(deals).overlaps("hard"):
            raise ValueError("validation may not use the hard split, or any part of it")
        if len(Deals.parse(deals)) > 10**6:
            raise ValueError("validation may use at most 1,000,000 deals")
        return deals


class Config(Section):
    """The validated, immutable settings of a training run, grouped into sections.

    Read a setting as an attribute, such as `config.ppo.gamma`. A setting that is not given takes
    the tuned default for the task and the algorithm. The manual's page on training lists every key.

    Raises:
        ValueError: if a key is unknown, or a value is wrong.
    """

    algorithm: Annotated[str, *_own_or(*ALGORITHMS)] = "ppo"
    """The name of a built-in algorithm, or a subclass of `Trainer`, as "module:Class" or itself."""
    algorithm_args: dict[str, pydantic.JsonValue] = {}
    """Keyword arguments for the algorithm's `setup`."""
    steps: Steps = 750_000
    """The number of steps to train for. The run ends with the iteration that reaches it."""
    seed: Annotated[int, Field(ge=0), BeforeValidator(_whole)] = 0
    """The seed of the initial weights, the deals and the sampling."""
    start_from: Annotated[str, BeforeValidator(_path_as_name)] | None = None
    """A run folder, a weights file or a shipped agent to take the initial weights from."""
    threads: Annotated[int, *_between(1, 1024)] | None = 1
    """The number of torch's CPU threads. None leaves torch's own setting."""
    device: str = "auto"
    """The torch device. "auto" is CUDA if it is available, and otherwise the CPU."""
    precision: Literal["float32", "bfloat16"] = "float32"
    """The precision of the forward passes in training."""
    env: Env = Env()
    """The task, and the rules, deals, observation and reward of the training games."""
    network: Network = Network()
    """The network's architecture and sizes."""
    optimiser: Optimiser = Optimiser()
    """The optimiser, its learning rate schedule, its weight decay and the minibatch size."""
    ppo: PPOSettings = PPOSettings()
    """The hyperparameters of PPO, and the probabilities of replaying a lost game."""
    pqn: PQNSettings = PQNSettings()
    """The hyperparameters of PQN."""
    curriculum: Curriculum = Curriculum()
    """The sizes and starting positions of the training games, and their stages."""
    teacher: Teacher = Teacher()
    """The settings of imitation and DAgger, which learn from the solver."""
    validation: Validation = Validation()
    """How often, on which deals and how the agent is validated, to choose the best weights."""

    @pydantic.model_validator(mode="before")
    @classmethod
    def _from_the_recipe(cls, given: Any) -> Any:
        return over_recipe(plain(given)) if isinstance(given, Mapping) else given

    @pydantic.model_validator(mode="after")
    def _parts_agree(self) -> Self:
        kind, observation = self.network.kind, self.env.observation
        if kind in OUR_KINDS and observation not in ("cards", "raw"):
            raise ValueError(f"network.kind {kind!r} needs env.observation 'cards' or 'raw'")
        if kind == "mlp" and self.validation.agent == "search":
            raise ValueError("network.kind 'mlp' needs validation.agent 'policy' or 'sample'")
        if self.network.masked_features and (kind not in OUR_KINDS or observation != "cards"):
            raise ValueError(
                "network.masked_features is for our networks on the observation 'cards'"
            )
        if self.network.args and ":" not in kind:
            raise ValueError("network.args is for a network.kind of your own")
        task = TASKS[self.env.id]
        if task.options and self.validation.ranks not in (None, task.rules.ranks):
            raise ValueError(f"validation.ranks: {task.id} has ranks={task.rules.ranks}")
        if self.network.heads and kind not in OUR_KINDS:
            raise ValueError("network.heads is for our networks; your own returns its heads itself")
        if Deals.parse(self.validation.deals).overlaps(self.env.deals):
            raise ValueError("validation.deals may not be among the training deals, env.deals")
        return self

    def own_parts(self) -> list[str]:
        """Return the `module:attribute` names of the user's own code that this config refers to.

        These may be the algorithm, the network, the observation, the reward and the deal sampler.
        """
        env = self.env
        names = self.algorithm, self.network.kind, env.observation, env.reward
        return [name for name in (*names, self.curriculum.sampler or "") if ":" in name]
