import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from fcgym.evaluation import AgentError
from fcgym_agents import benchmark

pytestmark = pytest.mark.libraries

JOBS = {
    "solve": ("solutions.jsonl", "--deals 32001-72000"),
    "evaluate": ("games.jsonl", "--agent heuristic --no-explain --deals 32001-42000"),
    "dataset": ("shards.jsonl", "--ranks 7 --no-short --deals 32001-33500"),
    "demonstrations": ("solutions.jsonl", "--observation compact --deals 32001-32240"),
}


@pytest.fixture
def two_nodes():
    from ray.cluster_utils import Cluster

    small = {"num_cpus": 1, "object_store_memory": 100 << 20}
    cluster = Cluster(True, head_node_args={"include_dashboard": False, **small})
    worker = cluster.add_node(**small)
    yield cluster, worker
    cluster.shutdown()


@pytest.mark.parametrize("command", JOBS)
def test_a_cluster_that_loses_a_node_gives_the_same_results(cli, two_nodes, command):
    (cluster, worker), (name, flags) = two_nodes, JOBS[command]
    assert cli(command, *flags.split(), "--out", "local")[0] == 0
    local, remote = Path("local", name).read_bytes(), Path("remote", name)
    arguments = [command, *flags.split(), "--out", "remote", "--ray", cluster.address]
    with subprocess.Popen([sys.executable, "-m", "fcgym", *arguments]) as job:
        deadline = time.monotonic() + 300
        while not remote.exists() or remote.stat().st_size < len(local) // 3:
            assert job.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.01)
        assert remote.stat().st_size < len(local)
        cluster.remove_node(worker, allow_graceful=False)
    assert job.returncode == 0
    assert remote.read_bytes() == local


def test_a_benchmark_on_a_cluster_gives_the_same_games_and_sees_only_the_gpu_it_asked_for(
    two_nodes,
):
    cluster, _ = two_nodes
    cluster.add_node(num_cpus=1, num_gpus=1, object_store_memory=100 << 20)

    def train(run, device="cpu"):
        from fcgym_agents import load_agent

        (run.folder / "gpus").write_text(os.environ.get("CUDA_VISIBLE_DEVICES", "all"))
        return load_agent("heuristic")

    terms = {"track": "open", "tasks": ["1Cell"], "seeds": 2, "validation": True}
    local = benchmark(train, out="local", **terms).summary["score"]
    for device, gpus in (("cpu", ["", ""]), ("auto", ["0", ""]), ("cuda", ["0", "0"])):
        result = benchmark(
            train, overrides={"device": device}, out=device, ray=cluster.address, **terms
        )
        assert result.summary["score"] == local
        assert [path.read_text() for path in sorted(Path(device).rglob("gpus"))] == gpus


def test_weights_come_back_from_a_run_whose_scoring_failed_and_go_out_again(two_nodes):
    terms = {"track": "open", "tasks": ["1Cell"], "seeds": 2, "validation": True, "out": "b"}
    Path("mine.py").write_text((Path(__file__).parent / "fails_once.py").read_text())
    with pytest.raises(AgentError, match="seed 0"):
        benchmark("mine:train", ray=two_nodes[0].address, **terms)
    assert len(list(Path("b").rglob("weights"))) == 2
    assert benchmark("mine:train", ray=two_nodes[0].address, resume=True, **terms).summary


def test_a_config_for_cuda_is_tried_on_a_driver_that_has_none(two_nodes):
    def stop(seconds):
        raise KeyboardInterrupt

    config = {"device": "cuda", "steps": 512, "ppo.envs": 16}
    with pytest.raises(KeyboardInterrupt):
        benchmark(config, track="1M", out="b", ray=two_nodes[0].address, on_estimate=stop)
