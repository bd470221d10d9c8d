"""Runs a user's program in a process of its own, which may start further processes."""

import atexit
import contextlib
import multiprocessing
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Mapping
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

import cloudpickle
import psutil  # type: ignore[import-untyped]

from fcgym.jobs.program import Program
from fcgym.jobs.storage import leases, write_atomically
from fcgym.jobs.workers import WorkerError, keep_freed_memory

_SECONDS_TO_SAVE, _SECONDS_FOR_THREADS = 30, 3
_MAIN = "fcgym_run"
_SCRIPT = """import sys
sys.path[:] = {path!a}
import fcgym.jobs.processes
fcgym.jobs.processes.serve({folder!a}, {parent}, globals())
"""


class _RemoteError(Exception):
    """Holds the other process's traceback."""


def in_own_process(
    program: Program, argument: object, cancel: threading.Event, environment: Mapping[str, str]
) -> Any:
    """Call the program's function with `argument` in a new process, and return its result.

    On cancellation or an interrupt, the process gets SIGTERM and some time to save.
    """
    with tempfile.TemporaryDirectory() as folder:
        script, outcome = Path(folder, f"{_MAIN}.py"), Path(folder, "outcome")
        path = [*map(os.path.abspath, sys.path), folder]
        script.write_text(_SCRIPT.format(path=path, folder=folder, parent=os.getpid()))
        Path(folder, "work").write_bytes(pickle.dumps((program, argument, leases.copy())))
        command = [sys.executable, "-P", str(script)]
        process = subprocess.Popen(command, env=environment, start_new_session=True)
        try:
            while process.poll() is None and not outcome.exists() and not cancel.wait(0.05):
                pass
        finally:
            if not outcome.exists():
                process.terminate()
            try:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(_SECONDS_TO_SAVE)
            finally:
                _kill_session(process.pid)
                process.kill()
                process.wait()
        if not outcome.exists():
            raise WorkerError(f"its process died, with the status {process.returncode}")
        result, trace = pickle.loads(outcome.read_bytes())
    if trace:
        raise result from _RemoteError(trace)
    return result


def serve(folder: str, parent: int, script: dict[str, Any]) -> None:
    """The child process's entry point. Workers that `multiprocessing` spawns there call it too."""
    script["__spec__"] = ModuleSpec(_MAIN, None)
    program, argument, jobs_leases = pickle.loads(Path(folder, "work").read_bytes())
    leases.update(jobs_leases)
    if script["__name__"] != "__main__":
        program.restore(script)
        return
    threading.Thread(target=_end_with, args=(parent, folder), daemon=True).start()
    atexit.register(_kill_descendants)
    keep_freed_memory()
    try:
        outcome = program.restore(script)(argument), ""
    except Exception as error:
        outcome = error, traceback.format_exc()
    except KeyboardInterrupt:  # the parent was interrupted too, and reports it
        _end_soon()
        return
    write_atomically(Path(folder, "outcome"), cloudpickle.dumps(outcome))
    _end_soon()


def _end_with(parent: int, folder: str) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    shutil.rmtree(folder, ignore_errors=True)
    _end_now()


def _end_soon() -> None:
    """Exit within seconds. Python would wait for all threads, and a logger's may never end."""
    for worker in multiprocessing.active_children():
        worker.terminate()
    timer = threading.Timer(_SECONDS_FOR_THREADS, _end_now)
    timer.daemon = True
    timer.start()
    atexit.register(timer.cancel)


def _end_now() -> None:
    with contextlib.suppress(OSError, ValueError):
        sys.stdout.flush()
    _kill_descendants()
    _kill_session(os.getpid())
    os._exit(1)


def _kill_descendants() -> None:
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            process.kill()


def _kill_session(leader: int) -> None:
    """Kill a whole process group, which includes processes whose own parent has died."""
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.killpg(leader, signal.SIGKILL)
