"""Runs that are stopped, and what they keep."""

import collections
import errno
import os
import signal
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import torch

from fcgym.jobs import lock_folder
from fcgym_agents.storage import checkpoints
from fcgym_agents.training import PPO, load_config, train
from fcgym_agents.training.packing import Packer, Unpacker
from tests.agents.test_own_algorithm import weights_of
from tests.samples import tiny

RARELY = {"validation.every": 10**6}
BRIEF = ["--steps=1", "--set=ppo.envs=4", "--set=validation.deals=32001"]


def saved_steps(folder):
    return checkpoints.describe(Path(folder, "checkpoint.safetensors")).steps


@pytest.mark.parametrize(
    ("number", "usual", "stop"),
    [
        (signal.SIGTERM, signal.SIG_DFL, SystemExit),
        (signal.SIGINT, signal.default_int_handler, KeyboardInterrupt),
    ],
)
def test_a_signal_saves_the_round_and_resuming_is_exact(number, usual, stop):
    def send(steps, _):
        if steps == 512:
            assert signal.getsignal(number) != usual  # or this would end the tests
            os.kill(os.getpid(), number)

    before = signal.signal(number, usual)
    try:
        with pytest.raises(stop):
            train(tiny(**RARELY), "cut", progress=send)
        assert (saved_steps("cut"), signal.getsignal(number)) == (768, usual)
    finally:
        signal.signal(number, before)
    train(tiny(**RARELY), "cut", resume=True), train(tiny(**RARELY), "whole")
    assert weights_of("cut") == weights_of("whole")


def test_a_run_saves_by_the_clock(monkeypatch):
    monkeypatch.setattr("fcgym_agents.training.run._SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr("fcgym_agents.training.run._MOST_TIME_FOR_SAVING", float("inf"))
    saved = set()
    train(tiny(**RARELY), "run", progress=lambda *_: saved.add(saved_steps("run")))
    assert saved == set(range(0, 1537, 256))


def test_the_default_curve_has_points_between_its_ends():
    assert load_config().steps >= 4 * load_config().validation.every


def test_a_state_comes_back_as_it_went_however_long():
    state = {
        "replay": [(step, np.float32(0.5), True) for step in range(100_000)],
        "counts": collections.Counter({(1, 2): 3}),
        "ordered": collections.OrderedDict(a=float("inf")),
    }
    packer = Packer("state.", {}, copies=False)
    packed = packer.pack(state)
    back = Unpacker(packer.tensors, {}, torch.device("cpu")).unpack(packed)
    assert (repr(back), len(packer.tensors)) == (repr(state), 2)


def test_a_large_array_is_packed_with_no_copy():
    array = np.ones(20_000_000, np.uint8)
    tracemalloc.start()
    Packer("state.", {}, copies=False).pack({"replay": array})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < array.nbytes / 10


def test_with_no_flock_a_killed_jobs_lock_runs_out(monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", flock)
    monkeypatch.setattr("fcgym.jobs.storage._LEASE_SECONDS", 0.3)
    with lock_folder(Path("job"), "job.json", False):
        left = {path: path.read_bytes() for path in Path("job").iterdir() if path.is_file()}
        with pytest.raises(ValueError, match="another process is writing to job"):
            lock_folder(Path("job"), "job.json", True).__enter__()
    for path, data in left.items():  # as a job leaves them that is killed on another host
        path.write_bytes(data.replace(os.uname().nodename.encode(), b"elsewhere"))
    with lock_folder(Path("job"), "job.json", True) as resuming:
        assert not resuming


def test_a_callbacks_error_keeps_its_words(cli):
    Path("down.py").write_text("def log(*_):\n    raise ConnectionError('the tracker is down')")
    errors = cli("train", *BRIEF, "--out=run", "--callback=down:log")[2]
    del sys.modules["down"]
    assert "ConnectionError: the tracker is down" in errors


def test_runs_of_one_second_get_folders_of_their_own():
    from fcgym.cli.train import _new_folder

    assert len({_new_folder() for _ in range(20)}) == 20


@pytest.mark.parametrize("command", ["train", "solve --deals 1", "evaluate --agent random"])
def test_resuming_a_mistyped_folder_is_refused(cli, command):
    code, _, errors = cli(*command.split(), "--out", "rnu", "--resume")
    assert (code, "rnu" in errors, Path("rnu").exists()) == (2, True, False)


def test_training_leaves_the_callers_threads_alone():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        train(tiny(steps=1, threads=1), "run")
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)


class TwoTeachers(PPO):
    teacher_checksum = "one,another"


def test_a_teachers_name_may_have_a_comma():
    config = tiny(algorithm=TwoTeachers, steps=256)
    assert train(config, "run") == train(config, "run", resume=True)


def test_a_distillation_does_not_resume_on_another_teacher():
    def stop(steps, curve):
        if steps:
            raise KeyboardInterrupt

    train(tiny(steps=1), "teacher"), train(tiny(steps=1, seed=1), "other")
    config = tiny(algorithm="distillation", algorithm_args={"teacher": "teacher", "games": 8})
    with pytest.raises(KeyboardInterrupt):
        train(config, "run", progress=stop)
    Path("other/best.safetensors").replace("teacher/best.safetensors")
    with pytest.raises(ValueError, match="began with another teacher"):
        train(config, "run", resume=True)
