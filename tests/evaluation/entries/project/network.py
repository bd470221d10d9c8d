"""A network that its module makes, at a rate that it reads once."""

import dataclasses

import settings
import torch

NETWORK = torch.nn.Linear(2, 1)


@dataclasses.dataclass
class Rates:
    first: float = settings.RATE
    later: list = dataclasses.field(default_factory=list)
