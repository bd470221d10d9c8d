"""Runs shards on a Ray cluster. Every node needs the same fcgym installed."""

import copy
import io
import itertools
import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import cloudpickle

from fcgym.extras import require
from fcgym.jobs.workers import Work, WorkerError, in_order, pickled, unpickled

_Result = TypeVar("_Result")
_RETRIES = 10


@contextmanager
def on_ray(
    work: Work[_Result],
    shards: Iterable[Any],
    address: str,
    device: str | None = None,
) -> Iterator[Iterator[_Result]]:
    """Run `work` on each shard, and yield the results in order. Ray retries if a node dies.

    If `device` is "cuda", each shard waits for a GPU. If it is "auto", the first shards get the
    cluster's GPUs, and the others run on its CPUs.
    """
    require("ray", "--ray")
    if address.startswith("ray://"):
        require("ray", "a ray:// address", "grpc")
    import ray

    joins = not ray.is_initialized()
    if joins:
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (ConnectionError, ValueError, RuntimeError) as error:
            advice = "" if "://" in address else "; from outside the cluster, use ray://HOST:10001"
            raise ValueError(
                f"cannot reach a Ray cluster at {address!r}: {error}{advice}"
            ) from None
    try:
        n_first = int(ray.cluster_resources().get("GPU", 0)) if device == "auto" else 0
        gpus = itertools.chain([1] * n_first, itertools.repeat(int(str(device).startswith("cuda"))))
        task = ray.remote(max_retries=_RETRIES)(_run)
        shared_work = ray.put(pickled(work, for_any_device))

        def submit(shard: Any) -> Callable[[], Any]:
            reference = task.options(num_gpus=next(gpus)).remote(shared_work, shard)
            return lambda: ray.get(reference)

        yield in_order(submit, shards, lambda: max(int(ray.cluster_resources().get("CPU", 0)), 1))
    except ray.exceptions.RayError as error:
        raise WorkerError(f"Ray failed: {str(error).strip().splitlines()[-1]}") from error
    finally:
        if joins:
            ray.shutdown()


def _run(shipped: bytes, shard: Any) -> Any:
    return unpickled(shipped)(copy.copy(shard), None)  # Ray's arrays are read-only


def visible_gpus() -> dict[str, str]:
    """Environment variables that limit a Ray task's child process to the task's GPUs."""
    import ray

    return {"CUDA_VISIBLE_DEVICES": ",".join(map(str, ray.get_gpu_ids()))}


def for_any_device(work: object) -> bytes:
    """Pickle `work` so that its tensors load on the CPU of a node that lacks their device."""
    file = io.BytesIO()
    AnyDevicePickler(file).dump(work)
    return file.getvalue()


class AnyDevicePickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if torch := sys.modules.get("torch"):
            if isinstance(value, torch.device):
                return _device, (str(value),)
            is_plain = isinstance(value, torch.Tensor) and not isinstance(value, torch.nn.Parameter)
            if is_plain and value.device.type != "cpu":
                return torch.Tensor.to, (value.detach().cpu(), value.device)
        return super().reducer_override(value)


def _device(name: str) -> Any:
    """The named torch device if this node has it, and otherwise the CPU."""
    import torch

    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError):
        return torch.device("cpu")
