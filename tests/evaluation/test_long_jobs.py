import itertools
import json
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from fcgym.jobs.workers import in_order

JOBS = {
    "solutions.jsonl": ["solve", "--deals", "32001-42000"],
    "games.jsonl": ["evaluate", "--agent", "solver", "--deals", "32001-34000"],
}
SMALL = ["solve", "--deals", "1-50", "--out", "job"]


def start(*arguments, **options):
    command = [sys.executable, "-m", "fcgym", *arguments]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)


def wait_for(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)


@pytest.mark.parametrize("fault", ["ctrl-c", "kill", "full disk"])
@pytest.mark.parametrize("name", JOBS)
def test_an_interrupted_job_resumes_with_each_deal_once(cli, name, fault):
    assert cli(*JOBS[name], "--out", "whole")[0] == 0
    whole, cut = Path("whole", name).read_bytes(), Path("cut", name)

    def as_in_a_terminal():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if fault == "full disk":
            resource.setrlimit(resource.RLIMIT_FSIZE, (len(whole) // 2,) * 2)

    process = start(*JOBS[name], "--out", "cut", preexec_fn=as_in_a_terminal)
    if fault != "full disk":
        wait_for(lambda: cut.exists() and cut.stat().st_size > len(whole) // 3, process)
        process.send_signal(signal.SIGINT if fault == "ctrl-c" else signal.SIGKILL)
    errors = process.communicate()[1]
    assert process.returncode
    assert "Traceback" not in errors
    assert not Path("cut/summary.json").exists()
    assert cli(*JOBS[name], "--out", "cut", "--resume")[0] == 0
    assert cut.read_bytes() == whole
    assert without_times(Path("cut/summary.json")) == without_times(Path("whole/summary.json"))


def without_times(path):
    return json.loads(path.read_text(), object_hook=lambda d: d | {"seconds": 0})


def test_solutions_do_not_depend_on_the_number_of_workers(cli):
    one, two = (cli("solve", "--deals", "1-4500", "--json", "--workers", n)[1] for n in (1, 2))
    assert one == two
    assert len(one.splitlines()) == 4500


def test_earlier_results_are_never_overwritten(cli):
    cli(*SMALL)
    before = {path: path.read_bytes() for path in Path("job").iterdir()}
    for arguments, cause in [
        (SMALL, "holds earlier results"),
        ([*SMALL, "--resume", "--free-cells", 3], "free_cells was 4, now 3"),
        (["evaluate", "--agent", "random", "--out", "job", "--resume"], "other settings"),
        (["solve", "--deals", "1-50", "--out", "."], "is not empty"),
    ]:
        code, _, errors = cli(*arguments)
        assert (code, cause in errors) == (2, True), errors
    assert {path: path.read_bytes() for path in Path("job").iterdir()} == before


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("solutions.jsonl", '"deal": 7,', '"deal": 8,', "checksum does not match"),
        ("solutions.jsonl", "solvable", "", "cut short"),
        ("job.json", '"deals_done": 50', '"deals_done": 40', "checksum does not match"),
        ("job.json", "}", "", "damaged"),
        ("job.json", '"format_version": 1', '"format_version": 2', "format version 2"),
    ],
)
def test_a_damaged_folder_is_refused(cli, name, old, new, cause):
    cli(*SMALL)
    path = Path("job", name)
    path.write_text(path.read_text().replace(old, new))
    code, _, errors = cli(*SMALL, "--resume")
    assert (code, name in errors, cause in errors) == (2, True, True), errors


def test_a_folder_in_use_is_refused(cli):
    job = ["solve", "--deals", f"1-{2**33 - 1}", "--out", "job"]
    with start(*job) as process:
        try:
            wait_for(Path("job/solutions.jsonl").exists, process)
            assert "another process is writing" in cli(*job, "--resume")[2]
        finally:
            process.kill()


def test_only_so_many_shards_are_in_flight():
    submitted = []

    def submit(shard):
        submitted.append(shard)
        return lambda: shard

    assert list(itertools.islice(in_order(submit, itertools.count(), lambda: 1), 10)) == list(
        range(10)
    )
    assert len(submitted) == 14
