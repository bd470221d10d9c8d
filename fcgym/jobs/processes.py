"""Runs one piece of work in a process of its own, which may start processes in its turn."""

import os
import pickle
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import cloudpickle

from fcgym.jobs.workers import WorkerError, keep_freed_memory, pickled

_SECONDS_TO_SAVE = 30
_PROGRAM = "import sys, fcgym.jobs.processes as p; p.serve(sys.argv.pop())"


class _RemoteError(Exception):
    """Holds the other process's traceback."""


def in_own_process(
    work: Callable[[], Any], cancel: threading.Event, environment: Mapping[str, str]
) -> Any:
    """When it is cancelled or interrupted, the process gets SIGTERM and some time to save."""
    settings = {
        **os.environ,
        **environment,
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "work").write_bytes(pickled(work))
        command = [sys.executable, "-P", "-c", _PROGRAM, folder]
        with subprocess.Popen(command, stdin=subprocess.PIPE, env=settings) as process:
            try:
                while process.poll() is None and not cancel.wait(0.05):
                    pass
            finally:
                process.terminate()
                try:
                    process.wait(_SECONDS_TO_SAVE)
                except subprocess.TimeoutExpired:
                    process.kill()
        if not Path(folder, "result").exists():
            raise WorkerError(f"its process died, with the status {process.returncode}")
        result, trace = pickle.loads(Path(folder, "result").read_bytes())
    if trace:
        raise result from _RemoteError(trace)
    return result


def serve(folder: str) -> None:
    def end_with_the_job() -> None:
        os.read(lifeline, 1)  # the pipe closes even if the parent is killed
        os._exit(1)

    lifeline = os.dup(0)
    threading.Thread(target=end_with_the_job, daemon=True).start()
    keep_freed_memory()
    try:
        outcome = pickle.loads(Path(folder, "work").read_bytes())(), ""
    except Exception as error:
        outcome = error, traceback.format_exc()
    except KeyboardInterrupt:  # the parent has had it too, and says so
        return
    Path(folder, "result").write_bytes(cloudpickle.dumps(outcome))
