"""Runs shards on a Ray cluster. Every node needs the same fcgym installed."""

import copy
import io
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
    own_process: bool = False,
    device: str | None = None,
) -> Iterator[Iterator[_Result]]:
    """Ray runs a shard again if its node dies. A shard gets a GPU if its `device` would use one."""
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
        finds_gpu = device == "auto" and ray.cluster_resources().get("GPU")
        n_gpus = int(bool(finds_gpu or str(device).startswith("cuda")))
        task = ray.remote(max_retries=_RETRIES, num_gpus=n_gpus, max_calls=int(own_process))(_run)
        shared_work = ray.put(pickled(work, for_any_device))

        def submit(shard: Any) -> Callable[[], Any]:
            reference = task.remote(shared_work, shard)
            return lambda: ray.get(reference)

        yield in_order(submit, shards, lambda: max(int(ray.cluster_resources().get("CPU", 0)), 1))
    except ray.exceptions.RayError as error:
        raise WorkerError(f"Ray failed: {str(error).strip().splitlines()[-1]}") from error
    finally:
        if joins:
            ray.shutdown()


def _run(shipped: bytes, shard: Any) -> Any:
    return unpickled(shipped)(copy.copy(shard), None)  # Ray's arrays are read-only


def for_any_device(work: object) -> bytes:
    """A pickle whose tensors go to the CPU on a node that lacks their device."""
    file = io.BytesIO()
    _Pickler(file).dump(work)
    return file.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if torch := sys.modules.get("torch"):
            if isinstance(value, torch.device):
                return _device, (str(value),)
            is_plain = isinstance(value, torch.Tensor) and not isinstance(value, torch.nn.Parameter)
            if is_plain and value.device.type != "cpu":
                return torch.Tensor.to, (value.detach().cpu(), value.device)
        return super().reducer_override(value)


def _device(name: str) -> Any:
    """That device if it is here, and otherwise the CPU."""
    import torch

    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError):
        return torch.device("cpu")
