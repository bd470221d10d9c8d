"""Fit the regressions by which fcgym/llm/shortcuts.py drops puzzles. It takes some minutes.

    python scripts/fit_puzzle_filter.py

Refitting changes the puzzles that every seed gives. Only training deals are read.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from fcgym.arrays import Array
from fcgym.llm import shortcuts
from fcgym.llm.critical import CriticalPosition
from fcgym.llm.generate import DEALS, critical_positions
from fcgym.llm.levels import N_LEVELS

POSITIONS_PER_LEVEL = 1200
NEIGHBOURS_WEIGHT = 0.5
"""A position's weight falls by this factor for each level away. One level alone has too few."""
RIDGE = 30.0


def contrasts_of(kind: str, level: int) -> Array:
    rng = np.random.default_rng([level, *kind.encode()])
    found: list[CriticalPosition] = []
    while len(found) < POSITIONS_PER_LEVEL:
        deals = rng.integers(DEALS["train"].start, DEALS["train"].stop, 2048)
        found += critical_positions(kind, level, deals, rng)
    return shortcuts.contrasts(kind, found)


def fitted(contrasts: Array, counts: Array) -> Array:
    """Logistic regression with no intercept, in which every row's label is 1."""
    scales = np.sqrt(np.average(contrasts**2, axis=0, weights=counts)) + 1e-3
    scaled = contrasts / scales

    def loss(weights: Array) -> tuple[float, Array]:
        margins = scaled @ weights
        value = counts @ np.logaddexp(0, -margins) + RIDGE * weights @ weights / 2
        return value, RIDGE * weights - (counts * expit(-margins)) @ scaled

    best = minimize(loss, np.zeros(len(scales)), jac=True, method="L-BFGS-B")
    return np.asarray(best.x / scales)


def weights_for(by_level: list[Array]) -> Array:
    levels = np.repeat(np.arange(N_LEVELS), [len(each) for each in by_level])
    contrasts = np.vstack(by_level)
    rows = [fitted(contrasts, NEIGHBOURS_WEIGHT ** abs(levels - n)) for n in range(N_LEVELS)]
    return np.array(rows, np.float32)


def main() -> None:
    weights = {
        kind: weights_for([contrasts_of(kind, level) for level in range(1, N_LEVELS + 1)])
        for kind in ("move", "verdict")
    }
    np.savez_compressed(shortcuts.WEIGHTS, move=weights["move"], verdict=weights["verdict"])


if __name__ == "__main__":
    main()
