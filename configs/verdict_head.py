"""The benchmark's baseline for `1M-solver`: PPO with a head that learns the solver's verdict."""

from collections.abc import Mapping

from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from fcgym import GameBatch
from fcgym_agents.training import PPO, Output

MAX_NODES = 300
VERDICT_WEIGHT = 0.5


class WithVerdicts(PPO):
    def annotate(self, games: GameBatch) -> Mapping[str, ArrayLike]:
        solutions = games.solve(MAX_NODES)
        return {"winnable": solutions.solvable, "known": solutions.solvable | solutions.unsolvable}

    def loss(self, output: Output, batch: Mapping[str, Tensor]) -> Tensor:
        verdict_loss = binary_cross_entropy_with_logits(
            output.heads["win"][:, 0], batch["winnable"].float(), weight=batch["known"].float()
        )
        return super().loss(output, batch) + VERDICT_WEIGHT * verdict_loss
