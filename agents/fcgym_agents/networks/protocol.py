"""The interface that trainers and agents expect of a network, built in or a user's.

A network is made as `Class(observation_space, **args)`. `forward(observations, masks)` takes (n,
*space.shape) and bool (n, 260), and returns logits (n, 260) and values (n,). An optional third
result, distances (n,), is trained by imitation and used by search. An optional last result is a
dict of extra heads, each (n, ...).
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from operator import itemgetter
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from fcgym.arrays import Array
from fcgym.kernels.network import MASKED
from fcgym_agents.networks.compiled import NotFiniteError, Prediction

_SMALL_NETWORK = 2_000_000
CHUNK = 256
"""Positions in a forward pass on the CPU. More would fall out of its cache."""


class Output(NamedTuple):
    """A network's policy and value outputs for a batch of n positions, as tensors."""

    log_probs: Tensor
    """The actions' log-probabilities, float32 (n, 260). An illegal action has about -1e8."""
    values: Tensor
    """The estimated return from each position, float32 (n,)."""
    distances: Tensor
    """The estimated number of decisions left to a win, float32 (n,), which imitation trains.

    For a network that returns only logits and values, this is the same as `values`.
    """
    logits: Tensor
    """The logits as the network returned them, float32 (n, 260), with no mask applied here."""
    heads: Mapping[str, Tensor]
    """The outputs of the network's extra heads by name, each of shape (n, ...)."""

    def log_prob(self, actions: Tensor) -> Tensor:
        """Return the log-probability (n,) of one action in each position, given as int64 (n,)."""
        return self.log_probs.gather(1, actions[:, None])[:, 0]

    def probabilities(self) -> Tensor:
        """Return the actions' probabilities (n, 260), which are 0 for illegal actions."""
        return self.log_probs.softmax(dim=1)  # exp is slow on numbers as low as MASKED

    def entropy(self) -> Tensor:
        """Return the policy's entropy in each position (n,), in nats."""
        return -(self.probabilities() * self.log_probs).sum(dim=1)

    def sample(self) -> Tensor:
        """Sample an action for each position, as int64 (n,), using one random number for each."""
        probabilities = self.probabilities()
        cumulative = probabilities.cumsum(dim=1)
        total = cumulative[:, -1:]
        point = torch.rand_like(total) * total * (1 - 1e-6)
        drawn = torch.searchsorted(cumulative, point, right=True)
        # On MPS, rounding lets cumsum rise at an illegal action. The likeliest one then stands in.
        is_legal = probabilities.gather(1, drawn)[:, 0] > 0
        if is_legal.is_cpu and is_legal.all():  # on a GPU this check would force a sync
            return drawn[:, 0]
        return torch.where(is_legal, drawn[:, 0], probabilities.argmax(dim=1))


def as_prediction(output: Output) -> Prediction:
    return Prediction(*(part.cpu().numpy() for part in output[:3]))


def _each_array(function: Callable[[Any], Any], observations: Any) -> Any:
    """A wrapper's observations may be a Dict or a Tuple of arrays."""
    if isinstance(observations, Mapping):
        return {key: _each_array(function, part) for key, part in observations.items()}
    if isinstance(observations, tuple):
        return tuple(_each_array(function, part) for part in observations)
    return function(observations)


def run(network: nn.Module, observations: Array | Tensor, masks: Array | Tensor) -> Output:
    """One forward pass, with the logits masked."""
    device = device_of(network)
    n, n_actions = masks.shape
    allowed = torch.as_tensor(masks, device=device)
    inputs = _each_array(lambda array: torch.as_tensor(array, device=device), observations)
    results = network(inputs, allowed)
    parts = list(results) if isinstance(results, tuple | list) else [results]
    heads = parts.pop() if len(parts) > 1 and isinstance(parts[-1], Mapping) else {}
    for name, head in heads.items():
        if not isinstance(head, Tensor) or head.shape[:1] != (n,):
            raise ValueError(f"the head {name!r} must be a tensor with a row for each of {n} games")
    shapes = [tuple(getattr(part, "shape", "?")) for part in parts]
    if shapes not in ([(n, n_actions), (n,)], [(n, n_actions), (n,), (n,)]):
        raise ValueError(
            f"the network {type(network).__name__} must return logits of shape "
            f"{n, n_actions} and values of shape {(n,)}, not {' and '.join(map(str, shapes))}"
        )
    logits, values, *rest = (part.float() for part in parts)
    log_probs = logits.masked_fill(~allowed, MASKED).log_softmax(dim=1)
    # Without a distance output, the value output serves as both.
    return Output(log_probs, values, rest[0] if rest else values, logits, heads)


def infer(network: nn.Module, observations: Array, masks: Array) -> Output:
    """`run` with no gradients."""
    size = CHUNK if device_of(network).type == "cpu" else max(len(masks), 1)
    with torch.no_grad():
        chunks = [slice(start, start + size) for start in range(0, max(len(masks), 1), size)]
        outputs = [
            run(network, _each_array(itemgetter(chunk), observations), masks[chunk])
            for chunk in chunks
        ]
    log_probs, values, distances, logits, heads = zip(*outputs, strict=True)
    joined = {name: torch.cat([each[name] for each in heads]) for name in heads[0]}
    output = Output(
        torch.cat(log_probs), torch.cat(values), torch.cat(distances), torch.cat(logits), joined
    )
    if (output.log_probs[:, 0] + output.values).isfinite().all():
        return output
    raise NotFiniteError("the network's outputs are not finite")


def predict(network: nn.Module, observations: Array, masks: Array) -> Prediction:
    with for_playing(network):
        return as_prediction(infer(network, observations, masks))


@contextlib.contextmanager
def for_playing(network: nn.Module) -> Iterator[None]:
    """Put a network in evaluation mode, and run a small network on one thread.

    torch's threads spin while they wait, so on a busy machine several are far slower than one.
    """
    modes = [(module, module.training) for module in network.modules()]
    n_threads = torch.get_num_threads()
    uses_one_thread = (
        n_threads > 1 and sum(p.numel() for p in network.parameters()) < _SMALL_NETWORK
    )
    try:
        if any(is_training for _, is_training in modes):
            network.eval()
        if uses_one_thread:
            torch.set_num_threads(1)
        yield
    finally:
        for module, is_training in modes:
            if module.training != is_training:
                module.training = is_training
        if uses_one_thread:
            torch.set_num_threads(n_threads)


def device_of(network: nn.Module) -> torch.device:
    return next(network.parameters(), torch.empty(0)).device


def device_named(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        cause = str(error).partition("\n")[0].partition(". ")[0]
        raise ValueError(f"device {name!r} cannot be used here: {cause}") from None


def in_precision(network: nn.Module, precision: str) -> contextlib.AbstractContextManager[Any]:
    if precision == "float32":
        return contextlib.nullcontext()
    return torch.autocast(device_of(network).type, getattr(torch, precision))
