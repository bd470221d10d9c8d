import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from fcgym.jobs import storage
from fcgym.jobs.journal import read_records
from fcgym.jobs.processes import in_own_process
from fcgym.jobs.program import Program
from fcgym.jobs.workers import on_processes

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs SIGSTOP")
PROGRAM = [sys.executable, Path(__file__).with_name("suspended_job.py")]


def files_in(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


@pytest.mark.parametrize("place", ["working", "appending", "replacing"])
def test_a_job_that_lost_its_lease_stops_and_changes_nothing(place):
    with subprocess.Popen([*PROGRAM, place, "job"], stderr=subprocess.PIPE, text=True) as first:
        try:
            assert os.WIFSTOPPED(os.waitpid(first.pid, os.WUNTRACED)[1])
            subprocess.run([*PROGRAM, "never", "job"], check=True)
            finished = files_in("job")
        finally:
            first.send_signal(signal.SIGCONT)
        assert "another process took over" in first.stderr.read()
    assert first.returncode == 1
    assert files_in("job") == finished
    assert list(read_records(Path("job/lines"))) == [0, 1, 2, 3, 4]


def test_a_suspended_job_goes_on_if_nobody_took_its_lease():
    with subprocess.Popen([*PROGRAM, "appending", "job"]) as job:
        assert os.WIFSTOPPED(os.waitpid(job.pid, os.WUNTRACED)[1])
        with pytest.raises(subprocess.TimeoutExpired):
            job.wait(1)  # longer than the lease
        job.send_signal(signal.SIGCONT)
    assert job.returncode == 0
    assert list(read_records(Path("job/lines"))) == [0, 1, 2, 3, 4]


def test_the_workers_of_a_job_that_lost_its_lease_write_nothing(monkeypatch):
    def write(path, _cancel=None):
        storage.write_atomically(path, b"late")

    folder = Path("job").resolve()
    folder.mkdir()
    monkeypatch.setitem(storage.leases, folder, "a token that the folder no longer has")
    with (
        pytest.raises(storage.StorageError, match="took over"),
        on_processes(write, [folder / "a"], 1) as done,
    ):
        list(done)
    with pytest.raises(storage.StorageError, match="took over"):
        in_own_process(Program(write, ()), folder / "a", threading.Event(), os.environ)
    assert not list(folder.iterdir())
