import subprocess
import sys
import time
from pathlib import Path

import pytest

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


def test_a_benchmark_on_a_cluster_gives_the_same_games_and_asks_for_a_gpu_it_will_use(two_nodes):
    cluster, _ = two_nodes
    cluster.add_node(num_cpus=1, num_gpus=1, object_store_memory=100 << 20)

    def train(run, device="cpu"):
        import ray

        from fcgym_agents import load_agent

        if ray.is_initialized():
            (run.folder / "gpus").write_text(str(len(ray.get_gpu_ids())))
        return load_agent("heuristic")

    terms = {"track": "open", "tasks": ["1Cell"], "seeds": 1, "validation": True}
    local = benchmark(train, out="local", **terms).summary["score"]
    for device, n_gpus in (("cpu", "0"), ("auto", "1")):
        result = benchmark(
            train, overrides={"device": device}, out=device, ray=cluster.address, **terms
        )
        assert result.summary["score"] == local
        assert Path(device, "1Cell/seed-0/run/gpus").read_text() == n_gpus
