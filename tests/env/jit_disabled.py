"""Run with NUMBA_DISABLE_JIT=1: the kernels work, and the user's own code stays uncompiled."""

import fcgym

# After fcgym, so that fcgym is the first to load numba.
# isort: split
import numba


def own():
    pass


assert numba.njit(own) is own
assert fcgym.GameBatch.from_deals([1]).masks().sum() == 8
assert numba.njit(own) is own
