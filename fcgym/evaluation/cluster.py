"""Runs shards on a Ray cluster. Every node needs the same fcgym installed."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from fcgym.evaluation.workers import SHARDS_A_WORKER, WorkerError, in_order
from fcgym.extras import require
from fcgym.kernels.jit import Array

_Result = TypeVar("_Result")
_RETRIES = 10


@contextmanager
def on_ray(
    work: Callable[[Array], _Result], shards: Iterable[Array], address: str
) -> Iterator[Iterator[_Result]]:
    """Ray runs a shard again if its node dies."""
    require("ray", "--ray")
    import ray

    joins = not ray.is_initialized()
    if joins:
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise ValueError(f"cannot reach a Ray cluster at {address!r}: {error}") from None
    try:
        task, shared_work = ray.remote(max_retries=_RETRIES)(_run), ray.put(work)

        def submit(shard: Array) -> Callable[[], Any]:
            reference = task.remote(shared_work, shard)
            return lambda: ray.get(reference)

        cores = max(int(ray.cluster_resources().get("CPU", 0)), 1)
        yield in_order(submit, shards, SHARDS_A_WORKER * cores)
    except ray.exceptions.RayError as error:
        raise WorkerError(f"Ray failed: {str(error).strip().splitlines()[-1]}") from error
    finally:
        if joins:
            ray.shutdown()


def _run(work: Callable[[Array], _Result], shard: Array) -> _Result:
    return work(shard.copy())  # Ray's arrays are read-only
