"""Check in a new process what `fcgym` and `fcgym.jax` load."""

# ruff: noqa: E402

import sys

import fcgym  # noqa: F401

assert "jax" not in sys.modules
from fcgym.jax import FreeCell

FreeCell()
from fcgym.kernels import dealing, episodes

assert "torch" not in sys.modules
assert not dealing.deal_many.signatures + episodes.reset_many.signatures
