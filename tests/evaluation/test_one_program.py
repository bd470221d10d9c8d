"""All runs of a benchmark run the caller's program, and can do what a plain script can."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from tests.jobs.test_long_jobs import wait_for

PIDS = Path("b/1Cell/seed-0/run/pids")


@pytest.fixture(autouse=True)
def project(own_folders):
    shutil.copytree(Path(__file__).parent / "entries/project", ".", dirs_exist_ok=True)


def script(*flags, typed=""):
    command = [sys.executable, "script.py", *flags]
    return subprocess.run(command, input=typed, capture_output=True, text=True, timeout=200)


def have_ended(pids):
    def is_running(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 30
    while any(map(is_running, pids)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return not any(map(is_running, pids))


def test_every_run_has_the_code_and_the_settings_that_the_caller_had():
    done = script()
    assert (done.returncode, done.stderr) == (0, "")
    for seed in (0, 1):
        assert json.loads(Path(f"b/1Cell/seed-{seed}/run/seen.json").read_text()) == {
            "versions": ["first", "first", "first"],
            "held_beside_a_lock": 0.5,
            "settings": [0.5, 64, 3, "tanh"],
            "seed": seed,
            "is_intact": True,
            "folder": Path.cwd().name,
            "fork": [1, "first", 0.5],
            "spawn": [0, "first", 0.5],
            "path": os.environ.get("PYTHONPATH"),
        }
    assert json.loads(Path("b/benchmark.json").read_text())["settings"]["edits"] == []

    Path("script.py").write_text(Path("script.py").read_text() + "# edited\n")
    refusal = script("--resume").stderr.splitlines()[-1]
    for name in ("method", "late", "script", "settings"):
        assert (f"the module {name}" in refusal) == (name != "settings")


@pytest.mark.parametrize(("how", "status"), [("returns", 0), ("dies", 1)])
def test_a_runs_threads_and_children_end_with_it(how, status):
    assert script("--how", how).returncode == status
    assert have_ended([*map(int, PIDS.read_text().split())])


def test_a_run_and_its_children_end_when_the_command_is_killed():
    with subprocess.Popen([sys.executable, "script.py", "--how", "waits"]) as process:
        wait_for(lambda: PIDS.exists() and PIDS.read_text(), process)
        process.kill()
        assert have_ended([*map(int, PIDS.read_text().split())])


def test_a_breakpoint_reads_the_commands_input():
    done = script("--how", "debugs", typed="p run.task * 2\ncontinue\n")
    assert (done.returncode, "'1Cell1Cell'" in done.stdout) == (0, True)


def test_a_modules_network_and_optimiser_stay_joined_and_an_early_setting_holds():
    subprocess.run([sys.executable, "learning.py"], check=True, timeout=200)
    assert json.loads(Path("b/1Cell/seed-0/run/seen.json").read_text()) == [True, 0.5, [], 0.5]
