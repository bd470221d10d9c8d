"""Train under torchrun, and list the threads after training and at exit."""

import atexit
import os
from pathlib import Path


def list_threads(when):
    names = [path.read_text() for path in Path("/proc/self/task").glob("*/comm")]
    Path(when + os.environ["RANK"]).write_text("".join(names))


atexit.register(list_threads, "exit")  # registered first, so run last

from fcgym_agents.training import load_config, train  # noqa: E402

train(load_config("tiny.yaml"), "run")
list_threads("trained")
