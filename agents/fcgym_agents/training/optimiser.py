"""Muon for the hidden matrices and Adam for the rest, as one optimiser.

torch's own Muon takes matrices only, and works in bfloat16, which most CPUs are slow at.
Muon's update is scaled to the size of Adam's, as in https://arxiv.org/abs/2502.16982.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_SMALLEST_MATRIX_SIDE = 16
_MOMENTUM = 0.95


def _wide(matrix: Tensor) -> Tensor:
    return matrix.T if matrix.shape[0] > matrix.shape[1] else matrix


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Push the singular values of a stack of wide matrices toward 1, by Newton-Schulz."""
    norms = torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True)
    wide: Tensor = matrices / (norms + 1e-7)
    for _ in range(5):
        gram = wide @ wide.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        wide = torch.baddbmm(wide, polynomial, wide, beta=3.4445)
    return wide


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
        by_shape: dict[torch.Size, list[Tensor]] = {}
        for matrix in self.param_groups[0]["params"]:
            if matrix.grad is not None:
                by_shape.setdefault(_wide(matrix).shape, []).append(matrix)
        for matrices in by_shape.values():
            self._update(matrices)
        return super().step(closure)

    def _update(self, matrices: list[Tensor]) -> None:
        """Update matrices of one shape as a batch, which saves a GPU most kernel launches."""
        gradients, momenta = [], []
        for matrix in matrices:
            state = self.state[matrix]
            if not state:  # AdamW expects a step in each state that it loads
                state.update(step=torch.zeros(()), momentum=torch.zeros_like(matrix))
            assert matrix.grad is not None
            gradients.append(matrix.grad)
            momenta.append(state["momentum"])
            matrix.grad = None  # so that Adam skips this matrix
        torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
        torch._foreach_lerp_(gradients, momenta, _MOMENTUM)
        stacked = _orthogonalised(torch.stack([_wide(gradient) for gradient in gradients]))
        updates = [
            (update if update.shape == matrix.shape else update.T).contiguous()
            for update, matrix in zip(stacked, matrices, strict=True)
        ]

        group = self.param_groups[0]
        # This scale gives the update the size of Adam's, so one learning rate serves both.
        rate = group["lr"] * 0.2 * stacked.shape[2] ** 0.5
        torch._foreach_mul_(matrices, 1 - group["lr"] * group["weight_decay"])
        torch._foreach_add_(matrices, updates, alpha=-rate)


OPTIMISERS: dict[str, type[torch.optim.Optimizer]] = {"muon": Muon, "adam": torch.optim.AdamW}
