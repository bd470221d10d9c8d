"""A job on a file system with no flock. It suspends itself once, at the place that is named."""

import errno
import fcntl
import os
import signal
import sys
from pathlib import Path

from fcgym.jobs import storage
from fcgym.jobs.loop import Job, JobOptions, ShardResult, run_job

place, folder = sys.argv[1:]


def no_flock(*_):
    raise OSError(errno.ENOSYS, "Function not implemented")


def suspend_if(here, is_time):
    if here == place and is_time:
        os.kill(os.getpid(), signal.SIGSTOP)


def replace(source, target, really=Path.replace):
    suspend_if("replacing", b'"n_done": 2' in source.read_bytes())
    return really(source, target)


class Counting(Job):
    kind, lines_file = "sweep", "lines"

    def __init__(self):
        self.settings = {"command": "count"}

    def shards(self, n_done):
        return range(n_done, 5)

    def work(self, number, _stop):
        return ShardResult([number], self.lines(number))

    def lines(self, number):
        suspend_if("appending", number == 2)
        yield f"{number}\n".encode()

    def add(self, result):
        suspend_if("working", result.items == [2])


if __name__ == "__main__":
    fcntl.flock, Path.replace, storage._LEASE_SECONDS = no_flock, replace, 0.3
    run_job(Counting(), JobOptions(Path(folder), resume=place == "never"))
