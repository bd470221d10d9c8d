import itertools
import json
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import filelock
import numpy as np
import psutil
import pytest

from fcgym.jobs.cluster import for_any_device
from fcgym.jobs.workers import in_order, unpickled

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
    errors = process.communicate(timeout=120)[1]
    assert process.returncode
    assert "Traceback" not in errors
    assert not Path("cut/summary.json").exists()
    assert cli(*JOBS[name], "--out", "cut", "--resume")[0] == 0
    assert cut.read_bytes() == whole
    assert without_times(Path("cut/summary.json")) == without_times(Path("whole/summary.json"))


def test_a_job_keeps_its_limit_on_resuming_though_the_default_has_changed(cli):
    assert cli(*SMALL, "--max-nodes", 2_000_000)[0] == 0
    assert cli(*SMALL, "--resume")[0] == 0
    assert "max_nodes" in cli(*SMALL, "--resume", "--max-nodes", 8_000_000)[2]


def without_times(path):
    return json.loads(path.read_text(), object_hook=lambda d: d | {"seconds": 0, "own_crc32": 0})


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
        (["evaluate", "--agent", "random", "--out", "job", "--resume"], "of `fcgym solve`"),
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
        ("job.json", '"n_done": 50', '"n_done": 40', "checksum does not match"),
        ("job.json", "}", "", "damaged"),
        ("job.json", '"format_version": 5', '"format_version": 6', "format version 6"),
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


def test_only_our_own_unfinished_files_are_removed(cli):
    cli(*SMALL)
    names = ["thesis.3.tmp", "job.json.77.tmp", "job.json.77.fcgym-unfinished"]
    for name in names:
        Path("job", name).touch()
    assert cli(*SMALL, "--resume")[0] == 0
    assert [Path("job", name).exists() for name in names] == [True, True, False]
    Path("new").mkdir()
    Path("new/thesis.3.tmp").touch()
    assert "is not empty" in cli("solve", "--deals", "1-50", "--out", "new")[2]
    assert [path.name for path in Path("new").iterdir()] == ["thesis.3.tmp"]


def test_a_folder_is_locked_by_filelock_which_works_on_every_system(cli):
    cli(*SMALL)
    with filelock.FileLock("job/.lock"):
        assert "another process is writing" in cli(*SMALL, "--resume")[2]


def test_more_shards_go_out_when_a_cluster_grows():
    submitted, cores = [], [1]
    results = in_order(lambda s: submitted.append(s) or (lambda: s), range(99), lambda: cores[0])
    next(results)
    cores[0] = 5
    assert (next(results), len(submitted)) == (1, 22)


@pytest.mark.parametrize("guard", ["yes", "no"])
def test_a_scripts_workers_have_one_thread_each_and_need_no_guard(guard):
    command = [sys.executable, Path(__file__).with_name("script_with_workers.py")]
    environment = os.environ | {"GUARD": guard}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_shipped_work_has_writable_arrays_and_no_device_that_is_not_there():
    import torch

    class Elsewhere(torch.Tensor):
        device = torch.device("cuda:99")

        def detach(self):
            return torch.ones(2)

    work = {"array": np.zeros(3), "device": Elsewhere.device, "tensor": Elsewhere(2)}
    arrived = unpickled(for_any_device(work))
    assert arrived["array"].flags.writeable
    assert arrived["device"] == arrived["tensor"].device == torch.device("cpu")
    assert arrived["tensor"].tolist() == [1, 1]


@pytest.mark.parametrize("ending", ["finished", "sigterm", "dead worker"])
def test_workers_end_with_no_noise_where_there_is_no_pgrep(ending):
    last = 1000 if ending == "finished" else 10**6
    job = [
        "evaluate",
        "--agent",
        "random",
        "--deals",
        f"1-{last}",
        "--no-explain",
        "--workers",
        "2",
    ]
    process = start(*job, "--out", "r", env=os.environ | {"PATH": ""}, stdout=subprocess.DEVNULL)
    if ending != "finished":
        wait_for(
            lambda: Path("r/games.jsonl").exists() and Path("r/games.jsonl").stat().st_size, process
        )
        own = psutil.Process(process.pid)
        if ending == "sigterm":
            own.terminate()
        else:
            next(child for child in own.children() if "LokyProcess" in str(child.cmdline())).kill()
    errors = [
        line for line in process.communicate(timeout=120)[1].splitlines() if " deals" not in line
    ]
    assert process.returncode == {"finished": 0, "sigterm": 143, "dead worker": 1}[ending]
    assert len(errors) == (ending == "dead worker"), errors
    assert all("died" in line and "--resume" in line for line in errors)
