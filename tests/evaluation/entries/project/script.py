"""A user's script, whose runs do what plain scripts do. It has no guard around its work."""

import argparse
import functools
import json
import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
from pathlib import Path

import method
import settings
from settings import OPTIONS

from fcgym_agents import benchmark

CALLS = 0


class First:
    observation = "compact"

    def act(self, observations, masks):
        return masks.argmax(axis=1)


def flags():
    parser = argparse.ArgumentParser()
    parser.add_argument("--how", default="works")
    parser.add_argument("--resume", action="store_true")
    return parser.parse_args()


@functools.cache
def factorial(n):
    return n * factorial(n - 1) if n else 1


def in_a_worker(_):
    return [CALLS, method.version(), settings.RATE]


def edit_the_files():
    for name in ("method.py", "late.py", "models/late.py", "script.py"):
        Path(name).write_text(Path(name).read_text().replace('"fir' + 'st"', '"second"'))


def works(run):
    global CALLS
    CALLS += factorial(3) - 5
    OPTIONS.seed = run.seed
    edit_the_files()
    seen = method.describe()
    for start in ("fork", "spawn"):
        with multiprocessing.get_context(start).Pool(1) as pool:
            (seen[start],) = pool.map(in_a_worker, [0])
    seen["path"] = os.environ.get("PYTHONPATH")
    os.chdir(run.folder)
    Path("seen.json").write_text(json.dumps(seen))
    return pickle.loads(pickle.dumps(First()))


def leaves_things_running(run):
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"])
    (run.folder / "pids").write_text(f"{os.getpid()} {child.pid}")
    threading.Thread(target=threading.Event().wait).start()
    if flags().how == "dies":
        os._exit(9)
    if flags().how == "waits":
        threading.Event().wait(300)
    return First()


def debugs(run):
    breakpoint()
    return First()


settings.RATE, OPTIONS.width, settings.Defaults.depth = 0.5, 64, 3
settings.GUARDED.rate = 0.5
method.activation = lambda: "tanh"
benchmark(
    lambda run: {"works": works, "debugs": debugs}.get(flags().how, leaves_things_running)(run),
    track="open",
    tasks=["1Cell"],
    seeds=2 if flags().how == "works" else 1,
    validation=True,
    out="b",
    resume=flags().resume,
)
