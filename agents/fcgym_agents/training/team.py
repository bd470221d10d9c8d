"""The processes of a run under torchrun. Each plays its own games, and they share their gradients.

Only the first, the *leader*, reads and writes the run's folder. A run on its own is a team of one.
"""

import atexit
import os
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed, nn

_Result = TypeVar("_Result")


class Team:
    def __init__(self, rank: int = 0, size: int = 1) -> None:
        self.rank = rank
        self.size = size
        self.leads = rank == 0

    @classmethod
    def join(cls) -> "Team":
        """The one that torchrun has set up, if any. Other launchers set RANK for their own ends."""
        if not distributed.is_available() or not distributed.is_torchelastic_launched():
            return cls()
        if not distributed.is_initialized():
            has_nccl = torch.cuda.is_available() and distributed.is_nccl_available()
            distributed.init_process_group("cpu:gloo,cuda:nccl" if has_nccl else "gloo")
            atexit.register(distributed.destroy_process_group)
        return cls(distributed.get_rank(), distributed.get_world_size())

    def own_device(self, device: torch.device) -> torch.device:
        """Each process takes a GPU of its own."""
        if self.size == 1 or device.type != "cuda":
            return device
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        return torch.device("cuda", torch.cuda.current_device())

    def by_leader(self, work: Callable[[], _Result]) -> _Result:
        """The leader does the work, and all get its result or its error."""
        if self.size == 1:
            return work()
        outcome: list[Any] = [None, None]
        if self.leads:
            try:
                outcome[0] = work()
            except (ValueError, OSError) as error:
                outcome[1] = error
        distributed.broadcast_object_list(outcome)
        if outcome[1] is not None:
            raise outcome[1]
        result: _Result = outcome[0]
        return result

    def gather(self, own: _Result) -> list[_Result]:
        """Each process's value, for all of them."""
        everyone: list[Any] = [own] * self.size
        if self.size > 1:
            distributed.all_gather_object(everyone, own)
        return everyone

    def share_weights(self, network: nn.Module, only_buffers: bool = False) -> None:
        """All take the leader's."""
        skipped = dict(network.named_parameters()) if only_buffers else {}
        for name, tensor in network.state_dict().items() if self.size > 1 else ():
            if name not in skipped:
                distributed.broadcast(tensor, 0)


class SharedGradients:
    """Makes each step of an optimiser use the mean of the team's gradients."""

    def __init__(self, optimiser: torch.optim.Optimizer) -> None:
        self._parameters = [p for group in optimiser.param_groups for p in group["params"]]
        self._own_step = optimiser.step
        self._optimiser = optimiser
        optimiser.step = self._step  # type: ignore[method-assign, assignment]

    def _step(self) -> None:
        self._exchange(contributes=True)
        self._own_step()

    def end_round(self) -> None:
        """Follow the processes that take more steps in this round, until all have finished."""
        while self._exchange(contributes=False):
            self._own_step()

    def _exchange(self, contributes: bool) -> bool:
        """Return whether any process contributed. One message holds all, with flags at its end."""
        has = [contributes and p.grad is not None for p in self._parameters]
        own: list[Tensor] = [
            p.grad if p.grad is not None and given else torch.zeros_like(p)
            for p, given in zip(self._parameters, has, strict=True)
        ]
        flags = own[0].new_tensor([*has, contributes])
        message = torch.cat([*(gradient.flatten() for gradient in own), flags])
        distributed.all_reduce(message)
        *sums, flags = message.split([*(p.numel() for p in self._parameters), len(flags)])
        *anyone_has, n_contributors = flags.tolist()
        for parameter, total, is_used in zip(self._parameters, sums, anyone_has, strict=True):
            parameter.grad = total.view_as(parameter) / n_contributors if is_used else None
        return bool(n_contributors)
