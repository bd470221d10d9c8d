"""What PPO and PQN share: collecting a rollout, and learning from it in minibatches."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from fcgym import GameBatch
from fcgym.arrays import Array
from fcgym_agents.networks.building import compiled
from fcgym_agents.networks.compiled_learning import CompiledLearner, can_learn_compiled
from fcgym_agents.networks.protocol import Output, run
from fcgym_agents.training.config import Rollouts
from fcgym_agents.training.trainer import Trainer, means

MAX_GRADIENT_NORM = 0.5
Rollout = dict[str, Array]
"""Arrays by name, which each begin with the axes (rollout_steps, envs)."""
_OWN_NAMES = {
    "observations", "masks", "actions", "log_probs", "values", "rewards", "ends", "advantages",
    "returns",
}  # fmt: skip


class RolloutTrainer(Trainer):
    games: GameBatch
    """The batch of training games that the rollouts are collected from."""
    _learner: CompiledLearner | None = None
    _acts_compiled = False

    def annotate(self, games: GameBatch) -> Mapping[str, ArrayLike]:
        """Return extra arrays to store with each step of the rollout. By default there are none.

        This hook is called before each step, with the batch of n games. Override it to return
        numeric or bool arrays (n, ...) by name, which `loss` then finds in its `batch`. The names
        must differ from those that the rollout already has.
        """
        return {}

    def loss(self, output: Output, batch: Mapping[str, Tensor]) -> Tensor:
        raise NotImplementedError

    def _choose(self, output: Output) -> Tensor:
        """Return the behaviour policy's action for each game."""
        raise NotImplementedError

    def _masks(self, games: GameBatch) -> Array:
        """Return the action masks that the network is given."""
        return games.masks()

    def _collect(self, settings: Rollouts) -> tuple[Rollout, Array]:
        """Collect a rollout. Also return the values of its last positions, for bootstrapping."""
        games, predict = self.games, self._predictor()
        steps = []
        for _ in range(settings.rollout_steps):
            annotations = self._checked_annotations(games)
            observations, masks = games.observe(), self._masks(games)
            output = predict(observations, masks)
            chosen = self._choose(output)
            actions = chosen.cpu().numpy()
            rewards = games.step(actions).astype(np.float32)
            ends = games.over | games.truncated
            # The time limit is no part of the game, so a cut-off episode bootstraps from the value.
            if (cut_off := games.truncated).any():
                last = games.take(cut_off)
                values = predict(last.observe(), self._masks(last)).values.cpu().numpy()
                rewards[cut_off] += settings.gamma * values
            self.curriculum.restart(games, ends)
            steps.append(
                {
                    "observations": observations,
                    "masks": masks,
                    "actions": actions,
                    "log_probs": output.log_prob(chosen).cpu().numpy(),
                    "values": output.values.cpu().numpy(),
                    "rewards": rewards,
                    "ends": ends,
                    **annotations,
                }
            )
        rollout = {name: np.stack([step[name] for step in steps]) for name in steps[0]}
        return rollout, predict(games.observe(), self._masks(games)).values.cpu().numpy()

    def _predictor(self) -> Callable[[Array, Array], Output]:
        """Return `predict`, or the compiled kernel if that gives the same outputs faster."""
        kernel = compiled(self.network) if type(self).predict is Trainer.predict else None
        self._acts_compiled = kernel is not None
        if kernel is None:
            return self.predict

        def predict(observations: Array, masks: Array) -> Output:
            prediction, logits = kernel.forward(observations, masks)
            log_probs, values, distances = map(torch.from_numpy, prediction)
            return Output(log_probs, values, distances, torch.from_numpy(logits), {})

        return predict

    def _forward_pass(self) -> Callable[[Array, Array], Output]:
        """Return `forward`, or the compiled kernels if they give the same gradients faster."""
        is_plain = self.config.precision == "float32" and self._has_plain_forward()
        if not (is_plain and self._acts_compiled) or not can_learn_compiled(self.network):
            return self.forward
        if self._learner is None or not self._learner.stands_for(self.network):
            self._learner = CompiledLearner(self.network)
        return functools.partial(run, self._learner)

    def _has_plain_forward(self) -> bool:
        return type(self).forward is Trainer.forward

    def _checked_annotations(self, games: GameBatch) -> dict[str, Array]:
        annotations = {name: np.array(values) for name, values in self.annotate(games).items()}
        for name, values in annotations.items():
            if name in _OWN_NAMES:
                raise ValueError(f"annotate returns {name!r}, which the rollout has already")
            if values.shape[:1] != (len(games),) or values.dtype.kind not in "biuf":
                raise ValueError(
                    f"annotate must return numbers with a row for each of the {len(games)} games, "
                    f"but {name!r} is {values.dtype} of shape {values.shape}"
                )
        return annotations

    def _learn(
        self, rollout: Rollout, surprises: Array, keep: float, epochs: int
    ) -> dict[str, float]:
        steps = {name: array.reshape(-1, *array.shape[2:]) for name, array in rollout.items()}
        kept = most_surprising(surprises, keep)
        forward, logged = self._forward_pass(), []
        for _ in range(epochs):
            for rows in self.minibatches(kept):
                arrays = {name: array[rows] for name, array in steps.items()}
                # A copy to a GPU waits for the work before it, so all are made together.
                batch = {name: self.tensor(array) for name, array in arrays.items()}
                inputs: Mapping[str, Any] = batch if self._has_plain_forward() else arrays
                self._terms: dict[str, Tensor] = {}
                loss = self.loss(forward(inputs["observations"], inputs["masks"]), batch)
                self.descend(loss, MAX_GRADIENT_NORM)
                logged.append({n: t.detach() for n, t in (self._terms | {"loss": loss}).items()})
        # Reading a number waits for the device, so all are read at the end.
        return means([{name: term.item() for name, term in row.items()} for row in logged])

    def state_dict(self) -> dict[str, Any]:
        """Return the games in play, for a checkpoint. A subclass adds its own state."""
        return {"games": self.games}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the games in play from a result of `state_dict`, when a run resumes."""
        self.games = state["games"]


def most_surprising(surprises: Array, share: float) -> Array:
    """Advantage filtering: return the flat indices of the `share` of steps of largest |surprise|.

    A surprise is a return minus its value estimate. Most moves of a good player teach nothing.
    """
    return np.argsort(-np.abs(surprises.ravel()))[: max(round(share * surprises.size), 2)]
