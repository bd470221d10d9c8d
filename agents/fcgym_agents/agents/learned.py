"""What all agents with a network share: its outputs, and the record of its weights."""

import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from fcgym import Board, GameBatch, Move
from fcgym.arrays import Array
from fcgym.evaluation import AgentRecord
from fcgym.evaluation.own_env.env import OwnEnv
from fcgym_agents.networks.compiled import CompiledNetwork, Prediction
from fcgym_agents.storage import checkpoints
from fcgym_agents.storage.history import History

if TYPE_CHECKING:
    from torch import nn


class Model:
    """A network that runs in torch. The module is shared, so play follows any further training."""

    def __init__(self, module: "nn.Module") -> None:
        self._module = module

    def module(self) -> "nn.Module":
        return self._module

    def checksum(self) -> str:
        return checkpoints.checksum(checkpoints.network_tensors(self.module()))

    def __call__(self, observations: Array, masks: Array) -> Prediction:
        from fcgym_agents.networks.protocol import predict

        return predict(self.module(), observations, masks)


class CompiledModel(Model):
    """A network that runs in the kernel until `module` is called, as a user may then edit it."""

    def __init__(
        self, compiled: CompiledNetwork, checksum: str, build: Callable[[], "nn.Module"]
    ) -> None:
        self._compiled: CompiledNetwork | None = compiled
        self._checksum = checksum
        self._build = build

    def module(self) -> "nn.Module":
        if self._compiled is not None:
            self._module, self._compiled = self._build(), None
        return self._module

    def checksum(self) -> str:
        return super().checksum() if self._compiled is None else self._checksum

    def __call__(self, observations: Array, masks: Array) -> Prediction:
        if self._compiled is None:
            return super().__call__(observations, masks)
        return self._compiled(observations, masks)


@dataclasses.dataclass(frozen=True)
class Analysis:
    """A network's outputs for one board. An estimate that it was not trained to give is None."""

    probabilities: dict[Move, float]
    """The probability of each legal move, with the likeliest first."""
    value: float | None
    """The estimated return, under the reward that the network was trained on."""
    distance: float | None
    """The estimated number of decisions left to a win."""


class Learned:
    plays_by = "policy"
    take_back = True
    supermoves = True
    history: History | None = None
    own_env: OwnEnv | None = None

    def __init__(self, model: Model, observation: Any = "cards", taught: bool = False) -> None:
        self.model = model
        self.observation = observation
        self.taught = taught
        """True if the network learned distances from the solver, and False if it learned values."""
        self.origin = AgentRecord()
        """The record of how the weights were made. It applies while their checksum is unchanged."""
        self._version: str | None = None

    @property
    def network(self) -> "nn.Module":
        return self.model.module()

    @property
    def is_behind_wrappers(self) -> bool:
        return bool(self.own_env and self.own_env.wrappers)

    def describe(self, origin: AgentRecord) -> None:
        self.origin = dataclasses.replace(origin, checksum=self.model.checksum())

    @property
    def record(self) -> AgentRecord:
        """The record of the current weights. Weights that have changed lose their run's details."""
        checksum = self.model.checksum()
        origin = self.origin
        if checksum != origin.checksum:
            origin = AgentRecord(knows_its_rules=origin.knows_its_rules, wrappers=origin.wrappers)
        return dataclasses.replace(
            origin,
            checksum=checksum,
            version=self._fingerprint(checksum),
            plays_by=self.plays_by,
            estimate="distance" if self.taught else "value",
        )

    def _fingerprint(self, checksum: str) -> str:
        return f"{checksum[:12]} sampled" if self.plays_by == "sample" else checksum[:12]

    @property
    def version(self) -> str:
        return self._version or self.record.version

    @version.setter
    def version(self, version: str) -> None:
        self._version = version

    def outputs(self, observations: Array, masks: Array) -> Prediction:
        return self.model(observations, masks)

    def outputs_for(self, games: GameBatch) -> Prediction:
        return self.outputs(self._observe(games), games.masks())

    def _observe(self, games: GameBatch) -> Array:
        if self.is_behind_wrappers:
            raise ValueError("this agent sees a position only through its wrappers, in a game")
        return games.observe(self.observation)

    def probabilities_and_estimates(self, output: Prediction) -> tuple[Array, Array]:
        """Return the probabilities, and the distances or the values, whichever were trained."""
        return output.probabilities(), output.distances if self.taught else output.values

    def analyse(self, board: Board) -> Analysis:
        """Return the network's move probabilities and estimate for a board, without autoplay."""
        game = GameBatch.from_boards([board], autoplay=False, take_back=self.take_back)
        masks = game.masks()
        if board.autoplay() == board:  # as in play, where no take-back may bounce home again
            masks = game.with_options(autoplay=True).masks()
        output = self.outputs(self._observe(game), masks)
        probabilities = output.probabilities()[0].tolist()
        actions = sorted(np.flatnonzero(masks).tolist(), key=lambda action: -probabilities[action])
        return Analysis(
            {board.move(action): probabilities[action] for action in actions},
            None if self.taught else output.values.item(),
            output.distances.item() if self.taught else None,
        )
