"""Muon for the hidden matrices and Adam for the rest, as one optimiser.

torch's own Muon takes matrices only, and works in bfloat16, which most CPUs are slow at.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_SMALLEST_MATRIX_SIDE = 16
_MOMENTUM = 0.95


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Push all singular values toward 1, by five steps of Newton-Schulz."""
    tall = matrix.shape[0] > matrix.shape[1]
    wide: Tensor = (matrix.T if tall else matrix) / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = wide @ wide.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        wide = torch.addmm(wide, polynomial, wide, beta=3.4445)
    return wide.T if tall else wide


class Muon(torch.optim.AdamW):
    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float = 0.0) -> None:
        matrices: list[Tensor] = []
        others: list[Tensor] = []
        for tensor in parameters:
            is_matrix = tensor.ndim == 2 and min(tensor.shape) >= _SMALLEST_MATRIX_SIDE
            (matrices if is_matrix else others).append(tensor)
        groups: list[dict[str, Any]] = [
            {"params": matrices},
            {"params": others, "weight_decay": 0.0},
        ]
        super().__init__(groups, lr, weight_decay=weight_decay, fused=True)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        group = self.param_groups[0]
        for matrix in group["params"]:
            if matrix.grad is not None:
                state = self.state[matrix]
                if not state:  # AdamW expects a step in each state that it loads
                    state.update(step=torch.zeros(()), momentum=torch.zeros_like(matrix))
                momentum = state["momentum"].lerp_(matrix.grad, 1 - _MOMENTUM)
                update = _orthogonalised(matrix.grad.lerp(momentum, _MOMENTUM))
                # This scale gives the update the size of Adam's, so one learning rate serves both.
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.sub_(update, alpha=group["lr"] * 0.2 * max(matrix.shape) ** 0.5)
                matrix.grad = None  # so that Adam passes it by
        return super().step(closure)


OPTIMISERS: dict[str, type[torch.optim.Optimizer]] = {"muon": Muon, "adam": torch.optim.AdamW}
