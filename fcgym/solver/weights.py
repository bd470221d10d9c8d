"""The learned move ordering. scripts/tune_solver.py writes these files."""

import functools
from pathlib import Path

import numpy as np

from fcgym.arrays import Array

SOLVER_VERSION = 1
"""Increase this with any change that alters the solutions found: cached lengths depend on it."""

WEIGHTS_FOLDER = Path(__file__).parent


@functools.cache
def load_weights(name: str) -> Array:
    """Load the table of weights named "fast" or "short"."""
    weights: Array = np.load(WEIGHTS_FOLDER / f"{name}.npy")
    return weights
