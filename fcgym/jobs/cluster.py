"""Runs shards on a Ray cluster. Every node needs the same fcgym installed."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from fcgym.arrays import Array
from fcgym.extras import require
from fcgym.jobs.shipping import packed, unpacked
from fcgym.jobs.workers import Work, WorkerError, in_order

_Result = TypeVar("_Result")
_RETRIES = 10


@contextmanager
def on_ray(
    work: Work[_Result], shards: Iterable[Array], address: str
) -> Iterator[Iterator[_Result]]:
    """Ray runs a shard again if its node dies."""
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
        task, shared_work = ray.remote(max_retries=_RETRIES)(_run), ray.put(packed(work))

        def submit(shard: Array) -> Callable[[], Any]:
            reference = task.remote(shared_work, shard)
            return lambda: ray.get(reference)

        yield in_order(submit, shards, lambda: max(int(ray.cluster_resources().get("CPU", 0)), 1))
    except ray.exceptions.RayError as error:
        raise WorkerError(f"Ray failed: {str(error).strip().splitlines()[-1]}") from error
    finally:
        if joins:
            ray.shutdown()


def _run(shipped: bytes, shard: Array) -> Any:
    return unpacked(shipped)(shard.copy(), None)  # Ray's arrays are read-only
