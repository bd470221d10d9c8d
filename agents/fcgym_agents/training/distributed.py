"""The processes of a run under torchrun. Each plays its own games, and they share their gradients.

Only one, the *leader*, reads and writes the run's folder. A run on its own is a group of one.
"""

import atexit
import importlib
import os
import socket
from collections.abc import Callable
from typing import Any, Self, TypeVar

import torch
from torch import Tensor, distributed, nn
from torch.autograd import Variable

_Result = TypeVar("_Result")


class ProcessGroup:
    def __init__(self, rank: int = 0, size: int = 1) -> None:
        self.rank = rank
        self.size = size
        self.leader = 0
        self._for_tensors: Any = None

    @classmethod
    def join(cls) -> Self:
        """Join torchrun's group, or make a group of one. Other launchers' RANK is ignored."""
        if not distributed.is_available() or not distributed.is_torchelastic_launched():
            return cls()
        if not distributed.is_initialized():
            # An optimiser would import it later. Its default arguments would then keep the group
            # alive, and the group's threads could abort the process as Python exits.
            importlib.import_module("torch.distributed.nn")
            distributed.init_process_group("gloo")
            atexit.register(distributed.destroy_process_group)
        return cls(distributed.get_rank(), distributed.get_world_size())

    @property
    def leads(self) -> bool:
        return self.rank == self.leader

    @property
    def was_restarted(self) -> bool:
        """Whether torchrun's --max-restarts has started this command again."""
        return self.size > 1 and int(os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")) > 0

    def elect(self, claim: int) -> None:
        """Make the first process with the highest claim the leader. Ranks vary between launches."""
        claims = self.gather(claim)
        self.leader = claims.index(max(claims))

    def own_device(self, device: torch.device, is_chosen: bool) -> torch.device:
        """The processes take a node's GPUs in turn, unless the config has chosen one."""
        if self.size == 1:
            return device
        if device.type == "cuda":
            if not is_chosen:
                index = int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count()
                device = torch.device("cuda", index)
            torch.cuda.set_device(device)
        places = self.gather((socket.gethostname(), device.type, device.index))
        # NCCL is the faster way between GPUs, but two processes may not share one.
        is_gpu_each = len(set(places)) == self.size and all(kind == "cuda" for _, kind, _ in places)
        if is_gpu_each and distributed.is_nccl_available():
            self._for_tensors = distributed.new_group(backend="nccl")
        return device

    def by_leader(self, work: Callable[[], _Result]) -> _Result:
        """The leader does the work, and all get its result or its error."""
        return self.by_rank(self.leader, work)

    def by_rank(self, rank: int, work: Callable[[], _Result]) -> _Result:
        if self.size == 1:
            return work()
        outcome: list[Any] = [None, None]
        if self.rank == rank:
            try:
                outcome[0] = work()
            except (ValueError, OSError) as error:
                outcome[1] = error
        distributed.broadcast_object_list(outcome, rank)
        if outcome[1] is not None:
            raise outcome[1]
        result: _Result = outcome[0]
        return result

    def gather(self, own: _Result) -> list[_Result]:
        """Return every process's value, in the order of their ranks."""
        everyone: list[Any] = [own] * self.size
        if self.size > 1:
            distributed.all_gather_object(everyone, own)
        return everyone

    def share_weights(self, network: nn.Module, rank: int, only_buffers: bool = False) -> None:
        """Copy the weights of this rank's network to all processes."""
        if self.size == 1:
            return
        skipped = dict(network.named_parameters()) if only_buffers else {}
        for name, tensor in network.state_dict().items():
            if name not in skipped:
                distributed.broadcast(tensor, rank, self._for_tensors)

    def add_up(self, tensor: Tensor) -> None:
        distributed.all_reduce(tensor, group=self._for_tensors)


class SharedGradients:
    """Each backward pass ends with the mean of the group's gradients, whatever optimiser follows.

    DistributedDataParallel does the same, but only for forward passes that go through its wrapper.
    """

    def __init__(self, network: nn.Module, group: ProcessGroup) -> None:
        self._group = group
        self._parameters = [p for p in network.parameters() if p.requires_grad]
        self._is_queued = False
        self._n_passes = 0
        for parameter in self._parameters:
            parameter.register_post_accumulate_grad_hook(self._queue)

    def _queue(self, _parameter: Tensor) -> None:
        if not self._is_queued:
            self._is_queued = True
            # Private, but the only call for a backward pass's end. DistributedDataParallel uses it.
            Variable._execution_engine.queue_callback(self._end_backward)

    def _end_backward(self) -> None:
        self._is_queued = False
        self._n_passes += 1
        self._exchange(contributes=True)

    def end_iteration(self) -> int:
        """Join the all-reduces of processes with more backward passes. Return this one's count."""
        while self._exchange(contributes=False):
            pass
        n_passes, self._n_passes = self._n_passes, 0
        return n_passes

    def _exchange(self, contributes: bool) -> bool:
        """Average the gradients in one all-reduce. Return whether any process contributed."""
        has = [contributes and p.grad is not None for p in self._parameters]
        own: list[Tensor] = [
            p.grad if p.grad is not None and given else torch.zeros_like(p)
            for p, given in zip(self._parameters, has, strict=True)
        ]
        flags = own[0].new_tensor([*has, contributes])
        message = torch.cat([*(gradient.flatten() for gradient in own), flags])
        self._group.add_up(message)
        *sums, flags = message.split([*(p.numel() for p in self._parameters), len(flags)])
        *anyone_has, n_contributors = flags.tolist()
        if contributes:
            for parameter, total, is_used in zip(self._parameters, sums, anyone_has, strict=True):
                parameter.grad = total.view_as(parameter) / n_contributors if is_used else None
        return bool(n_contributors)
