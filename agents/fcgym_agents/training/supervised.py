"""Imitation of the solver, and expert iteration. They differ in where the lessons come from."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fcgym.env.batch import Batch
from fcgym.evaluation import Agent
from fcgym.kernels.jit import Array
from fcgym.solver.batch import Beam
from fcgym_agents.network import CardNetwork, best_device
from fcgym_agents.policy import PolicyAgent
from fcgym_agents.training import lessons
from fcgym_agents.training.config import Config
from fcgym_agents.training.optimiser import OPTIMISERS
from fcgym_agents.training.trainer import scheduled

_DISTANCE_WEIGHT = 0.1


class ImitationTrainer:
    """Learns the moves of the solver's short solutions, and how many are left."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._network = CardNetwork(config.network.shape()).to(best_device())
        self.network: torch.nn.Module = self._network
        rates = config.optimiser
        settings = {"lr": rates.learning_rate, "weight_decay": rates.weight_decay}
        self.optimiser = OPTIMISERS[rates.kind](self.network.parameters(), **settings)  # type: ignore[arg-type]
        self._beam = Beam(config.teacher.beam_width)
        self._games = Batch(config.teacher.games, config.env.options())
        self._games.episodes["n_cells"] = np.resize(config.cells_of_games(), self._games.size)
        self._rng = np.random.default_rng(0)

    def reseed(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)
        self._games.episodes["state"] = self._rng.bit_generator.random_raw(self._games.size)

    def iterate(self, done: float) -> tuple[int, dict[str, float]]:
        rates = self._config.optimiser
        learning_rate = scheduled(rates.learning_rate, rates.final_learning_rate, done)
        for group in self.optimiser.param_groups:
            group["lr"] = learning_rate
        self._games.reset_where(np.ones(self._games.size, bool))
        gathered = self._gather()
        order = self._rng.permutation(len(gathered.actions))
        if not len(order):
            raise ValueError(
                "the teacher found nothing to teach: these deals are lost, or won as dealt"
            )
        batches = np.array_split(order, max(len(order) // rates.batch_size, 1))
        means = np.mean([self._learn(gathered, rows) for rows in batches], axis=0).tolist()
        names = ("train/move_loss", "train/distance_loss", "train/verdict_loss")
        return len(order), dict(zip(names, means, strict=True)) | {
            "train/learning_rate": learning_rate
        }

    def agent(self) -> Agent:
        return PolicyAgent(self._network, self._config.env.mask_repeats)

    def _gather(self) -> lessons.Lessons:
        return lessons.demonstrations(self._games.positions, self._beam, self._config.env.take_back)

    def _learn(self, gathered: lessons.Lessons, rows: Array) -> list[float]:
        def tensor(array: Array) -> Tensor:
            return torch.as_tensor(array, device=self._network.hosts.device)

        observations = self._games.encoding.of(gathered.positions.take(rows))
        moves, _, distances = self._network(
            tensor(observations), tensor(lessons.masks_for(gathered, rows))
        )
        fatal = tensor(gathered.fatal[rows])[moves.games, moves.actions]
        risk = moves.total(moves.log_probs.exp() * fatal).clamp(max=0.999)
        move_loss = -moves.log_prob(tensor(gathered.actions[rows])).mean()
        distance_loss = functional.smooth_l1_loss(
            distances, tensor(gathered.distances[rows]).float(), beta=4.0
        )
        verdict_loss = -torch.log1p(-risk).mean()
        self.optimiser.zero_grad()
        verdict_weight = self._config.teacher.verdict_weight
        (move_loss + _DISTANCE_WEIGHT * distance_loss + verdict_weight * verdict_loss).backward()
        self.optimiser.step()
        return [move_loss.item(), distance_loss.item(), verdict_loss.item()]


class ExpertIterationTrainer(ImitationTrainer):
    """Also learns, on its own positions, the search's moves and which moves are fatal."""

    def _gather(self) -> lessons.Lessons:
        own_games = self._games.select(np.arange(self._games.size // 2))
        own = lessons.corrections(own_games, self._network, self._beam, self._rng)
        roots = self._games.positions[own_games.size :]
        return lessons.joined(
            [own, lessons.demonstrations(roots, self._beam, self._config.env.take_back)]
        )
