"""Training under torchrun."""

import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from fcgym_agents.training.config_files import as_yaml
from fcgym_agents.training.distributed import ProcessGroup
from tests.agents.test_own_algorithm import TRAINERS, weights_of
from tests.samples import ROOT, tiny


def torchrun(*arguments, program=("-m", "fcgym", "train")):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    launch = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    command = [sys.executable, "-m", "torch.distributed.run", *launch, *program]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    return subprocess.run([*command, *arguments], env=environment, capture_output=True, text=True)


@pytest.mark.slow
def test_two_processes_share_their_gradients_and_one_folder_that_resumes():
    shutil.copy(TRAINERS, "own.py")
    config = tiny(algorithm="own:Watched", device="cpu")
    Path("tiny.yaml").write_bytes(as_yaml(config))
    done = torchrun("tiny.yaml", "--out", "whole")
    assert (done.returncode, done.stdout.count("1,536 steps")) == (0, 1), done.stderr
    first, second = (np.loadtxt(f"rank{rank}") for rank in (0, 1))
    assert len(first) == len(set(first[:, 0])) == 12
    assert (first == second).all(axis=0).tolist() == [True, False]

    Path("die").touch()
    assert torchrun("tiny.yaml", "--out", "cut").returncode
    Path("die").unlink()
    assert torchrun("--out", "cut", "--resume").returncode == 0
    assert weights_of("cut") == weights_of("whole")
    assert not torch.distributed.is_initialized()


@pytest.mark.slow
def test_the_manuals_command_runs():
    page = (ROOT / "docs/training.md").read_text()
    (program,) = re.findall(r"(?m)^torchrun --nproc-per-node 2 (.*)", page)
    small = "--steps 128 --set ppo.envs=8 --set device=cpu --set validation.deals=32001-32004"
    done = torchrun(*small.split(), program=program.split())
    assert done.returncode == 0, done.stderr
    assert weights_of("runs/two")


def run_on_two(algorithm):
    shutil.copy(TRAINERS, "own.py")
    Path("tiny.yaml").write_bytes(as_yaml(tiny(algorithm=f"own:{algorithm}", steps=500)))
    return torchrun("tiny.yaml", "--out", "run")


@pytest.mark.slow
def test_a_trainers_own_optimiser_trains_one_network():
    done = run_on_two("OwnOptimiser")
    assert done.returncode == 0, done.stderr
    first, second = (np.loadtxt(f"rank{rank}")[:, 0].tolist() for rank in (0, 1))
    assert (first, len(set(first))) == (second, 4)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.skipif(torch.__version__ < "2.13", reason="its threads may have no names")
def test_no_thread_of_the_group_outlives_python():
    """One that does may abort a run that has finished."""
    Path("tiny.yaml").write_bytes(as_yaml(tiny(steps=500)))
    done = torchrun(program=[Path(__file__).with_name("list_threads.py")])
    assert done.returncode == 0, done.stderr
    for rank in (0, 1):
        assert "gloo" in Path(f"trained{rank}").read_text()
        assert "gloo" not in Path(f"exit{rank}").read_text()


@pytest.mark.slow
def test_weights_that_differ_stop_the_run():
    assert "the processes' weights differ" in run_on_two("Drifting").stderr


@pytest.mark.parametrize(("asked", "taken"), [("cuda", 0), ("cuda:2", 2)])
def test_two_processes_may_share_one_gpu_and_a_chosen_one_stays(monkeypatch, asked, taken):
    monkeypatch.setenv("LOCAL_RANK", "1")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "set_device", lambda device: None)
    monkeypatch.setattr(ProcessGroup, "gather", lambda _, own: [own, own])
    device = ProcessGroup(1, 2).own_device(torch.device(asked), is_chosen=":" in asked)
    assert device == torch.device("cuda", taken)


def test_the_process_that_has_the_folder_leads(monkeypatch):
    monkeypatch.setattr(ProcessGroup, "gather", lambda _, own: [-1, own])
    group = ProcessGroup(1, 2)
    group.elect(512)
    assert group.leads
