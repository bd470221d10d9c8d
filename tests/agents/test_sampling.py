import torch

from fcgym.kernels.network import MASKED
from fcgym_agents.networks.protocol import Output


def output_of(n):
    generator = torch.Generator().manual_seed(0)
    legal = torch.rand(n, 260, generator=generator) < 0.04
    legal[torch.arange(n), torch.arange(n) % 260] = True
    logits = torch.randn(n, 260, generator=generator) * (torch.arange(n) % 30)[:, None]
    log_probs = logits.masked_fill(~legal, MASKED).log_softmax(dim=1)
    return Output(log_probs, torch.zeros(n), torch.zeros(n), logits, {}), legal


def test_a_cumsum_that_is_not_monotone_draws_no_illegal_action(monkeypatch):
    """As on MPS, though with far larger errors."""
    output, legal = output_of(2000)
    exact = torch.Tensor.cumsum

    def rounded(values, dim):
        return exact(values, dim) + 0.01 * torch.randn_like(values)

    monkeypatch.setattr(torch.Tensor, "cumsum", rounded)
    assert legal.gather(1, output.sample()[:, None]).all()


def test_on_the_cpu_a_seed_gives_the_draws_of_a_binary_search():
    output, _ = output_of(20_000)
    cumulative = output.probabilities().cumsum(dim=1)
    with torch.random.fork_rng():
        torch.manual_seed(1)
        points = torch.rand(20_000, 1) * cumulative[:, -1:] * (1 - 1e-6)
        state_after = torch.get_rng_state()
        torch.manual_seed(1)
        drawn = output.sample()
        assert torch.equal(torch.get_rng_state(), state_after)
    assert torch.equal(drawn, torch.searchsorted(cumulative, points, right=True)[:, 0])
