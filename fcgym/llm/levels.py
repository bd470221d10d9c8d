"""The size of each level's games, and how deep its traps are."""

from typing import NamedTuple

from fcgym.game.rules import Rules


class Level(NamedTuple):
    ranks: int
    free_cells: int
    proof: range = range(0)
    """The range of the number of positions that the solver needs to prove a trap lost."""

    @property
    def rules(self) -> Rules:
        """The rules of the level's puzzles."""
        return Rules(self.free_cells, self.ranks, autoplay=False, take_back=False)


_LEAST_PROOFS = (10, 13, 16, 20, 25, 32, 40, 50, 70, 100)
"""Each level's least proof size. Surface features give away a trap with a smaller proof."""
_PROOFS = tuple(range(least, 4 * least) for least in _LEAST_PROOFS)


def _with_traps(*sizes: tuple[int, int]) -> tuple[Level, ...]:
    return tuple(Level(*size, proof) for size, proof in zip(sizes, _PROOFS, strict=True))


LEVELS = {
    "plan": (*(Level(ranks, 0) for ranks in range(4, 12)), Level(12, 1), Level(13, 1)),
    "move": _with_traps(*[(10, 0)] * len(_PROOFS)),
    "verdict": _with_traps(*[(9, 0)] * 3, *[(10, 1)] * 3, *[(11, 1)] * 3, (12, 2)),
}
N_LEVELS = len(_PROOFS)


def default_level(kind: str) -> int:
    """Random legal moves win the first levels of `plan`."""
    return 6 if kind == "plan" else 1
