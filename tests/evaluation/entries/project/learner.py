"""An entry that trains the network of another module."""

import json

import torch
from network import NETWORK, Rates

from fcgym_agents import load_agent

OPTIMISER = torch.optim.SGD(NETWORK.parameters(), lr=0.1)


def train(run):
    before = NETWORK.weight.clone()
    NETWORK(torch.ones(2)).backward()
    OPTIMISER.step()
    from late_reader import RATE

    seen = [not torch.equal(before, NETWORK.weight), Rates().first, Rates().later, RATE]
    (run.folder / "seen.json").write_text(json.dumps(seen))
    return load_agent("random")
