"""A training run's settings, and their checked YAML form. docs/training.md explains each."""

import difflib
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic
import yaml
from pydantic import BeforeValidator, Field

from fcgym.env import CARD_FEATURES
from fcgym.env.options import Options
from fcgym.game.deals import SPLITS, Deals
from fcgym.game.text import decode
from fcgym_agents.network import NetworkConfig

Count = Annotated[int, Field(ge=1)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Cells = Annotated[int, Field(ge=0, le=4)]
DealList = Annotated[
    str, BeforeValidator(lambda deals: str(deals) if type(deals) is int else deals)
]


class _Section(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", strict=True, frozen=True)


class Env(_Section):
    observation: Literal["cards", "grid", "compact"] = "cards"
    deals: DealList = "train"
    free_cells: Cells = 4
    ranks: Annotated[int, Field(ge=1, le=13)] = 13
    take_back: bool = False
    mask_repeats: bool = True
    reward: Literal["progress", "sparse"] = "progress"

    @pydantic.field_validator("deals")
    @classmethod
    def _held_out_deals_stay_out(cls, deals: str) -> str:
        for split in ("test", "validation"):
            if Deals.parse(deals).overlaps(SPLITS[split]):
                raise ValueError(f"training may not draw from the {split} split")
        return deals

    def options(self) -> Options:
        return Options(**self.model_dump())


class Network(_Section):
    kind: Literal["cards", "mlp"] = "cards"
    card_width: Count = 32
    mixing_layers: Annotated[int, Field(ge=0)] = 0
    move_width: Annotated[int, Field(ge=2)] = 64
    hidden_features: list[str] = []

    @pydantic.field_validator("hidden_features")
    @classmethod
    def _features_exist(cls, names: list[str]) -> list[str]:
        for name in names:
            if name not in CARD_FEATURES:
                raise ValueError(f"{name!r} is not a feature of the observation")
        return names

    def shape(self) -> NetworkConfig:
        hidden = tuple(self.hidden_features)
        return NetworkConfig(self.card_width, self.mixing_layers, self.move_width, hidden)


class Optimiser(_Section):
    kind: Literal["muon", "adam"] = "muon"
    learning_rate: Weight = 6e-3
    final_learning_rate: Weight = 0.0
    weight_decay: Weight = 0.0
    batch_size: Annotated[int, Field(ge=2)] = 512


class PPO(_Section):
    envs: Count = 256
    rollout_steps: Annotated[int, Field(ge=2)] = 32
    epochs: Count = 1
    gamma: Fraction = 0.997
    gae_lambda: Fraction = 0.9
    clip_range: Weight = 0.2
    value_weight: Weight = 0.5
    entropy_weight: Weight = 0.01
    final_entropy_weight: Weight = 0.0
    retry_lost: Annotated[float, Field(ge=0, lt=1)] = 0.0


class Teacher(_Section):
    games: Annotated[int, Field(ge=2)] = 1024
    beam_width: Count = 32
    verdict_weight: Weight = 1.0


class Validation(_Section):
    every: Count = 250_000
    deals: DealList = "32001-34000"
    agent: Literal["policy", "search"] = "policy"
    max_nodes: Count = 100

    @pydantic.field_validator("deals")
    @classmethod
    def _test_deals_stay_out(cls, deals: str) -> str:
        if Deals.parse(deals).overlaps(SPLITS["test"]):
            raise ValueError("validation may not use the test split")
        return deals


class Config(_Section):
    algorithm: Literal["ppo", "imitation", "expert_iteration"] = "ppo"
    steps: Count = 1_000_000
    seed: Annotated[int, Field(ge=0)] = 0
    start_from: str | None = None
    threads: Count | None = None
    practice_cells: list[Cells] = []
    env: Env = Env()
    network: Network = Network()
    optimiser: Optimiser = Optimiser()
    ppo: PPO = PPO()
    teacher: Teacher = Teacher()
    validation: Validation = Validation()

    @pydantic.model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if self.network.kind == "cards" and self.env.observation != "cards":
            raise ValueError("network.kind 'cards' needs env.observation 'cards'")
        if self.network.kind == "mlp" and (self.algorithm, self.validation.agent) != (
            "ppo",
            "policy",
        ):
            raise ValueError(
                "network.kind 'mlp' needs algorithm 'ppo' and validation.agent 'policy'"
            )
        return self

    def cells_of_games(self) -> list[int]:
        return self.practice_cells or [self.env.free_cells]


class _Loader(yaml.SafeLoader):
    """Reads 3e-4 as a number, as YAML 1.2 does, and refuses a key that is given twice."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        names = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in names[:index]:
                raise yaml.YAMLError(f"line {key.start_mark.line + 1}: {key.value} is given twice")
        return super().construct_mapping(node, deep)


def _scientific(loader: yaml.SafeLoader, node: yaml.ScalarNode) -> float:
    number = float(node.value)
    return int(number) if number.is_integer() else number


_Loader.add_implicit_resolver(
    "!e", re.compile(r"^[-+]?\d+\.?\d*[eE][-+]?\d+$"), list("-+0123456789")
)
_Loader.add_constructor("!e", _scientific)


def load_config(path: Path | str | None = None, **overrides: Any) -> Config:
    """Read a YAML file, or take the defaults. `overrides` replace top-level keys."""
    settings: Any = {}
    if path is not None:
        try:
            settings = yaml.load(decode(Path(path).read_bytes()).replace("\xa0", " "), _Loader)
        except yaml.YAMLError as error:
            raise ValueError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
        if not isinstance(settings, dict | None):
            raise ValueError(f"{path} must hold keys and values, such as 'steps: 1000000'")
    try:
        return Config.model_validate((settings or {}) | overrides)
    except pydantic.ValidationError as error:
        faults = "; ".join(map(_describe, error.errors()))
        raise ValueError(f"{path or 'config'}: {faults}") from None


def _describe(fault: Any) -> str:
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        close = difflib.get_close_matches(key, config_keys(), 1)
        return f"unknown key {key!r}" + (f" (did you mean {close[0]!r}?)" if close else "")
    if fault["type"] == "value_error":
        return f"{key}: {fault['ctx']['error']}".removeprefix(": ")
    return f"{key}: {fault['msg'].replace('Input should', 'must')}, not {fault['input']!r}"


def config_keys() -> list[str]:
    keys = []
    for name, value in Config().model_dump().items():
        keys += [f"{name}.{inner}" for inner in value] if isinstance(value, dict) else [name]
    return keys
