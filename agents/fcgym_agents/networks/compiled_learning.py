"""A graph network's forward and backward passes through the kernels, as one step of autograd."""

from typing import Any, TypeGuard

import numpy as np
import torch
from torch import Tensor, nn

from fcgym.arrays import Array
from fcgym.kernels import gradients
from fcgym.kernels import network_arrays as kernel
from fcgym.kernels.dense import aligned_zeros, transposed
from fcgym.kernels.jit import TILE_ROWS
from fcgym.kernels.simd import LANES
from fcgym_agents.networks.building import OURS
from fcgym_agents.networks.compiled import kernel_shape, packed, run_kernel
from fcgym_agents.networks.graph import GraphNetwork
from fcgym_agents.networks.settings import DISTANCE_UNIT

_MOST_WEIGHTS = 2_000_000
"""A larger network would not fit in the processor's cache."""
_PLAIN_MODULES = nn.Linear, nn.ReLU, nn.Sequential, nn.ModuleList, nn.ModuleDict


def can_learn_compiled(network: nn.Module) -> TypeGuard[GraphNetwork]:
    """Whether the kernels would be faster than torch, and would skip no hook or custom layer."""
    if not isinstance(network, GraphNetwork) or type(network) not in OURS.values():
        return False
    config = network.config
    parameters = list(network.parameters())
    has_buffers_or_tied_weights = len(network.state_dict()) != len(parameters)
    return (
        network.embed.weight.is_cpu
        and torch.get_num_threads() == 1
        and config.card_width % LANES == 0
        and not config.heads
        and not has_buffers_or_tied_weights
        and sum(weights.numel() for weights in parameters) <= _MOST_WEIGHTS
        and not any(weights._backward_hooks for weights in parameters)
        and all(_is_plain(module) and not _has_hooks(module) for module in network.modules())
    )


def _is_plain(module: nn.Module) -> bool:
    return type(module) in _PLAIN_MODULES or type(module).__module__.startswith(f"{__package__}.")


def _has_hooks(module: nn.Module) -> bool:
    forward = module._forward_hooks or module._forward_pre_hooks
    return bool(forward or module._backward_hooks or module._backward_pre_hooks)


class CompiledLearner(nn.Module):
    """Replaces a network in training. Only the latest forward pass can be backpropagated."""

    def __init__(self, network: GraphNetwork) -> None:
        super().__init__()
        self.network = network
        self._parameters_in_order = list(network.parameters())
        self._depth = network.config.mixing_layers
        self._shape = kernel_shape(
            network.config, network.embed.in_features, network.value_reads_moves
        )
        # Packing the weights' indices gives a map to the kernel's layout. Index 0 is padding.
        weights = packed(_numbered(network), self._shape, self._depth)
        back = kernel.Layers(*map(transposed, weights.layers))
        self._read = [(array, array.astype(np.intp)) for array in (*_arrays(weights), *back)]
        sums = weights._replace(layers=kernel.Layers(*map(_with_spare_rows, weights.layers)))
        self._written = [
            (aligned_zeros(*array.shape), array.astype(np.intp)) for array in _arrays(sums)
        ]
        *layers, move_kind, score = (array for array, _ in self._written)
        sums = kernel.Weights(kernel.Layers(*layers), move_kind, score)

        self._weights = weights
        self._backward = gradients.Backward(self._shape, back, weights.score, sums)
        self._activations = kernel.new_activations(self._shape, weights.layers, 0, 0, 0)
        self._scratch = kernel.new_scratch(self._shape, weights.layers)

    def stands_for(self, network: nn.Module) -> bool:
        return list(map(id, network.parameters())) == list(map(id, self._parameters_in_order))

    def forward(self, observations: Tensor, masks: Tensor) -> Any:
        inputs = observations.numpy(), masks.numpy()
        return _Pass.apply(self, *inputs, *self._parameters_in_order)  # type: ignore[no-untyped-call]

    def outputs(
        self, observations: Array, masks: Array, weights: tuple[Tensor, ...]
    ) -> list[Array]:
        """The logits, values and distances. The activations are kept for `gradients`."""
        flat = np.concatenate(
            [np.zeros(1, np.float32), *(w.detach().numpy().ravel() for w in weights)]
        )
        for array, numbers in self._read:
            flat.take(numbers, out=array, mode="clip")
        self._make_room(len(masks), int(np.count_nonzero(masks, axis=1).max(initial=0)))
        network = self._weights, self._shape, self._activations, self._scratch
        prediction, logits = run_kernel(*network, observations, masks)
        return [logits, prediction.values.copy(), prediction.distances]

    def gradients(self, d_logits: Array, d_values: Array, d_distances: Array, size: int) -> Array:
        """Backpropagate the latest outputs' gradients. Return the weights' gradient (size,)."""
        for array, _ in self._written:
            array.fill(0)
        d_estimates = np.stack([d_values, DISTANCE_UNIT * d_distances], axis=1)
        d_outputs = np.ascontiguousarray(d_logits), d_estimates
        gradients.backward(self._backward, self._activations, self._scratch, *d_outputs)
        flat = np.empty(1 + size, np.float32)
        for array, numbers in self._written:
            flat[numbers] = array
        return flat[1:]

    def _make_room(self, n_games: int, n_moves: int) -> None:
        most_games, most_moves = self._activations.actions.shape
        if n_games > most_games or n_moves > most_moves:
            sizes = max(n_games, most_games), self._depth + 1, max(n_moves, most_moves)
            self._activations = kernel.new_activations(self._shape, self._weights.layers, *sizes)


class _Pass(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, learner: CompiledLearner, observations: Array, masks: Array, *weights: Tensor
    ) -> tuple[Tensor, ...]:
        context.learner, context.inputs, context.weights = learner, (observations, masks), weights
        return tuple(map(torch.from_numpy, learner.outputs(observations, masks, weights)))

    @staticmethod
    def backward(context: Any, *d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        learner, weights = context.learner, context.weights
        if torch.is_grad_enabled():  # by create_graph, which the kernels cannot serve
            outputs = learner.network(*map(torch.from_numpy, context.inputs))
            return None, None, None, *_differentiable_gradients(outputs, d_outputs, weights)
        sizes = [each.numel() for each in weights]
        flat = learner.gradients(*(each.numpy() for each in d_outputs), sum(sizes))
        parts = torch.from_numpy(flat).split(sizes)
        return None, None, None, *map(Tensor.view_as, parts, weights)


def _differentiable_gradients(
    outputs: tuple[Tensor, ...], d_outputs: tuple[Tensor, ...], weights: tuple[Tensor, ...]
) -> list[Tensor | None]:
    """Return each weight's gradient through torch, and None for a frozen weight."""
    trained = [each for each in weights if each.requires_grad]
    reached = [output for output in outputs if output.requires_grad]
    d_reached = [d for output, d in zip(outputs, d_outputs, strict=True) if output.requires_grad]
    found = iter(torch.autograd.grad(reached, trained, d_reached, create_graph=True))
    return [next(found) if each.requires_grad else None for each in weights]


def _numbered(network: nn.Module) -> dict[str, Array]:
    """Replace each weight by its index in the flattened `parameters()`, counted from 1."""
    numbers, first = {}, 1
    for name, weights in network.named_parameters():
        numbers[name] = np.arange(first, first + weights.numel()).reshape(weights.shape)
        first += weights.numel()
    return numbers


def _arrays(weights: kernel.Weights) -> tuple[Array, ...]:
    return *weights.layers, weights.move_kind, weights.score


def _with_spare_rows(layer: Array) -> Array:
    """Pad a layer's rows, because the kernel accumulates gradients a whole tile at a time."""
    return np.pad(layer, [(0, 0)] * (layer.ndim - 2) + [(0, TILE_ROWS - 1), (0, 0)])
