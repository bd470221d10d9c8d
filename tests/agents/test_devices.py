"""Each test runs on the CPU, and on each kind of GPU that the machine has."""

import copy

import numpy as np
import pytest
import torch

from fcgym.evaluation import evaluate
from fcgym_agents import load_agent
from fcgym_agents.networks.protocol import infer
from fcgym_agents.training import PPO, load_config, train
from fcgym_agents.training.optimiser import Muon
from tests.agents.test_networks import KINDS, gradients, made

IS_THERE = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
GPUS = [
    pytest.param(name, marks=pytest.mark.skipif(not is_there, reason=f"needs a {name} device"))
    for name, is_there in IS_THERE.items()
]
pytestmark = pytest.mark.parametrize("device", ["cpu", *GPUS])
SHORT = {"steps": 1024, "validation.deals": "32001-32010", "ppo.envs": 16, "pqn.envs": 16}


def assert_near(own, expected):
    for one, other in zip(own, expected, strict=True):
        assert (one.cpu() - other).norm() <= 1e-2 * other.norm() + 1e-4


@KINDS
def test_outputs_and_gradients_are_the_cpus(kind, device):
    network, observations, masks = made(kind=kind, mixing_layers=2)
    there = copy.deepcopy(network).to(device)
    output, expected = infer(there, observations, masks), infer(network, observations, masks)
    assert_near(
        (output.probabilities(), output.values), (expected.probabilities(), expected.values)
    )
    assert_near(gradients(there, observations, masks), gradients(network, observations, masks))


def test_no_illegal_action_is_drawn(device):
    network, observations, masks = made(kind="graph")
    output = infer(network.to(device), observations, masks)
    for _ in range(100):
        assert masks[np.arange(len(masks)), output.sample().cpu().numpy()].all()


def test_muon_moves_a_stack_of_matrices_as_it_moves_each_alone(device):
    generator = torch.Generator().manual_seed(0)
    shapes = (16, 32), (32, 16), (16, 32), (24, 24)
    slopes = [torch.randn(shape, generator=generator) for shape in shapes]

    def stepped(slopes):
        matrices = [torch.nn.Parameter(torch.zeros_like(slope)) for slope in slopes]
        for matrix, slope in zip(matrices, slopes, strict=True):
            matrix.grad = slope.clone()
        Muon(matrices, lr=0.1).step()
        return [matrix.detach() for matrix in matrices]

    alone = [stepped([slope])[0] for slope in slopes]
    assert_near(stepped([slope.to(device) for slope in slopes]), alone)


@pytest.mark.parametrize("algorithm", ["ppo", "pqn"])
def test_a_stopped_run_resumes_and_plays_on_the_device_and_on_the_cpu(algorithm, device):
    config = load_config(**SHORT | {"algorithm": algorithm, "device": device})

    def stop(_metrics, step):
        if step:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(config, "run", callback=stop)
    assert train(config, "run", resume=True)[-1]["steps"] == 1024
    agents = {"here": load_agent("run"), "there": load_agent("run", device=device)}
    assert len(list(evaluate(agents, "32001-32005", explain=False).games())) == 10


class Diverging(PPO):
    def loss(self, output, batch):
        return super().loss(output, batch) * float("nan")


def test_a_loss_that_is_not_finite_stops_the_run_and_spoils_no_weights(device):
    config = load_config(**SHORT | {"algorithm": Diverging, "device": device})
    with pytest.raises(ValueError, match=r"not finite|NaN"):
        train(config, "run")
    assert all(weights.isfinite().all() for weights in load_agent("run").network.parameters())
