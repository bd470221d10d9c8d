import functools
from unittest import mock

import numpy as np
import pytest
import torch

from fcgym import GameBatch
from fcgym.env import CARD_FEATURES, SUIT_SWAPS, swap_masks, swap_observations
from fcgym_agents import load_agent
from fcgym_agents.network import NetworkConfig
from fcgym_agents.networks import messages
from fcgym_agents.networks.building import compiled, our_network
from fcgym_agents.networks.compiled_learning import CompiledLearner, can_learn_compiled
from fcgym_agents.networks.protocol import infer, run
from fcgym_agents.training import train
from tests.samples import tiny, varied_boards

KINDS = pytest.mark.parametrize("kind", ["cards", "graph", "residual"])
COMPILED_KINDS = pytest.mark.parametrize("kind", ["graph", "residual"])


def made(observation="cards", **shape):
    torch.manual_seed(0)
    games = GameBatch.from_boards(list(varied_boards(8)), autoplay=False, observation=observation)
    games = games.take(~games.over)
    network = our_network(games.observation_space, NetworkConfig(**shape))
    for weights in network.parameters():  # some begin as zeros, and would hide a fault
        weights.data += 0.05 * torch.randn_like(weights)
    return network, games.observe(), games.masks()


def gradients(network, observations, masks):
    output = run(network, observations, masks)
    loss = output.entropy().sum() + output.values.square().sum() + output.distances.sum() / 20
    return torch.autograd.grad(loss, list(network.parameters()), materialize_grads=True)


@pytest.fixture
def one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@KINDS
@pytest.mark.parametrize("layers", [0, 2])
def test_a_network_plays_the_same_under_suit_swaps(kind, layers):
    network, observations, masks = made(kind=kind, mixing_layers=layers)
    output = infer(network, observations, masks)
    np.testing.assert_allclose(output.log_probs.exp().sum(1), 1, atol=1e-5)
    np.testing.assert_equal(output.probabilities().numpy() > 0, masks)
    for swap in SUIT_SWAPS:
        swapped = infer(network, swap_observations(observations, swap), swap_masks(masks, swap))
        np.testing.assert_allclose(
            swapped.log_probs, swap_masks(output.log_probs.numpy(), swap), atol=1e-4
        )
        np.testing.assert_allclose(swapped.values, output.values, atol=1e-4)


@KINDS
@pytest.mark.parametrize("observation", ["cards", "raw"])
def test_a_games_output_does_not_depend_on_the_others_in_its_batch(kind, observation):
    network, observations, masks = made(observation, kind=kind, mixing_layers=2)
    together, alone = (
        infer(network, observations, masks),
        infer(network, observations[7:8], masks[7:8]),
    )
    torch.testing.assert_close([part[7:8] for part in together[:4]], list(alone[:4]))


@COMPILED_KINDS
def test_the_given_transposes_equal_autograds(kind, monkeypatch):
    network_and_inputs = made(kind=kind, mixing_layers=2)
    own = gradients(*network_and_inputs)
    monkeypatch.setattr(messages, "_mapped", lambda inputs, apply, _: apply(inputs.clone()))
    torch.testing.assert_close(own, gradients(*network_and_inputs), atol=1e-4, rtol=1e-4)


@COMPILED_KINDS
@pytest.mark.parametrize("observation", ["cards", "raw"])
@pytest.mark.parametrize("value_reads_moves", [True, False])
@pytest.mark.parametrize(
    "shape",
    [
        {"mixing_layers": 0, "masked_features": ("rank",)},
        {"mixing_layers": 2},
        {"mixing_layers": 3, "card_width": 24, "move_width": 22, "message_width": 11},
    ],
    ids=["plain", "usual", "odd"],
)
def test_the_kernels_gradients_equal_torchs(kind, observation, value_reads_moves, shape):
    network, observations, masks = made(observation, kind=kind, **shape)
    network.value_reads_moves = value_reads_moves
    masks[3] = False  # as in a game that is over
    learner = CompiledLearner(network)
    for rows in (slice(5), slice(None), slice(2, 4)):
        inputs = observations[rows], masks[rows]
        for own, torchs in zip(
            gradients(learner, *inputs), gradients(network, *inputs), strict=True
        ):
            assert (own - torchs).norm() <= 1e-3 * torchs.norm() + 1e-5
        network.embed.bias.data += 0.01  # each pass reads the weights anew


@COMPILED_KINDS
@pytest.mark.parametrize("trained_layers", ["", "score", "judge"], ids=["all", "score", "judge"])
def test_a_penalty_on_gradients_learns_the_same_through_the_kernels(kind, trained_layers):
    network, observations, masks = made(kind=kind, mixing_layers=2)
    for name, weights in network.named_parameters():
        weights.requires_grad = name.startswith(trained_layers)
    network.embed.bias.requires_grad = False
    trained = [weights for weights in network.parameters() if weights.requires_grad]

    def second_order(model):
        output = run(model, observations, masks)
        loss = output.values.square().mean() + output.entropy().mean()
        slopes = torch.autograd.grad(loss, trained, create_graph=True)
        penalty = sum(slope.square().sum() for slope in slopes)
        return torch.cat([each.ravel() for each in torch.autograd.grad(loss + penalty, trained)])

    own, torchs = second_order(CompiledLearner(network)), second_order(network)
    assert (own - torchs).norm() <= 1e-3 * torchs.norm()


@pytest.mark.parametrize("algorithm", ["ppo", "pqn"])
def test_the_default_recipes_learn_through_the_kernels(algorithm):
    real = CompiledLearner.gradients
    with mock.patch.object(CompiledLearner, "gradients", autospec=True, side_effect=real) as spy:
        train(tiny(algorithm=algorithm, steps=1, device="cpu"), "run")
    assert spy.called


@pytest.mark.usefixtures("one_thread")
@pytest.mark.parametrize(
    "change",
    [
        lambda network: network.mixing[0].register_forward_hook(lambda *_: None),
        lambda network: network.embed.register_full_backward_hook(lambda *_: None),
        lambda network: network.embed.weight.register_hook(lambda gradient: 10 * gradient),
        lambda network: network.judge.append(torch.nn.Dropout()),
        lambda network: network.mixing.append(network.mixing[0]),
        lambda network: network.embed.register_buffer("frozen", torch.zeros(1)),
    ],
)
def test_a_network_with_a_users_hook_or_layer_learns_through_torch(change):
    network, _, _ = made(kind="graph", mixing_layers=1)
    assert can_learn_compiled(network)
    change(network)
    assert not can_learn_compiled(network)


@KINDS
@pytest.mark.parametrize("feature", ["card_beneath", "stuck_above"])
def test_a_masked_feature_cannot_be_read_in_any_way(kind, feature):
    for masked in ((), (feature,)):
        network, observations, masks = made(kind=kind, mixing_layers=1, masked_features=masked)
        changed, column = observations.copy(), CARD_FEATURES.index(feature)
        changed[..., column] = np.maximum(changed[..., column], 52 / 64)  # all lie on the table
        outputs = [infer(network, each, masks).log_probs for each in (observations, changed)]
        assert torch.equal(*outputs) == bool(masked)


def test_sampling_and_entropy_match_torchs_categorical():
    network, observations, masks = made()
    network.score.weight.data *= 30
    output = infer(
        network, *(np.repeat(array[:1], 4000, axis=0) for array in (observations, masks))
    )
    dense = torch.distributions.Categorical(logits=output.log_probs)
    torch.testing.assert_close(output.entropy(), dense.entropy(), atol=1e-4, rtol=0)
    np.testing.assert_allclose(
        output.sample().bincount(minlength=260) / 4000, dense.probs[0], atol=0.03
    )


@pytest.mark.parametrize("observation", ["cards", "raw"])
@pytest.mark.parametrize(
    "shape",
    [
        {"mixing_layers": 0},
        {"mixing_layers": 2, "heads": {"win": 1, "piles": 5}},
        {"mixing_layers": 3, "card_width": 37, "move_width": 22, "message_width": 5},
    ],
    ids=["plain", "heads", "odd"],
)
@COMPILED_KINDS
def test_the_kernel_gives_what_torch_gives(kind, observation, shape):
    network, observations, masks = made(observation, kind=kind, **shape)
    expected, kernel = infer(network, observations, masks), compiled(network)
    prediction, logits = kernel.forward(observations, masks)
    close = functools.partial(np.testing.assert_allclose, atol=2e-4, rtol=1e-4)
    close(prediction.probabilities(), expected.probabilities())
    close(prediction.values, expected.values)
    close(prediction.distances, expected.distances)
    close(logits[masks], expected.logits[masks])


@pytest.mark.parametrize("name", ["policy", "search", "raw"])
def test_the_shipped_networks_play_the_same_through_both(name):
    agent = load_agent(name)
    _, observations, masks = made(agent.observation)
    by_kernel = agent.outputs(observations, masks)
    by_torch = infer(agent.network, observations, masks)
    np.testing.assert_allclose(by_kernel.probabilities(), by_torch.probabilities(), atol=1e-3)
    np.testing.assert_allclose(by_kernel.values, by_torch.values, atol=1e-3)
