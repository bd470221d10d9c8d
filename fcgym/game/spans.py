"""Millions of ranges of numbers, as an array of starts and an array of stops.

To save memory, these functions overwrite their arguments.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from fcgym.arrays import Array

_BATCH = 65_536


def numbers_in(text: str) -> tuple[Array, Array]:
    """A range for each number of a text that has nothing but numbers and spaces."""
    numbers = np.fromstring(text, np.int64, sep=" ")
    return numbers, numbers + 1


def in_batches(spans: Iterator[tuple[int, int]]) -> Iterator[tuple[Array, Array]]:
    while len(ends := np.fromiter(itertools.chain(*itertools.islice(spans, _BATCH)), np.int64)):
        yield ends[::2], ends[1::2]


def without_repeats(starts: Array, stops: Array) -> tuple[Array, Array]:
    """Keep only the first occurrence of each number, in the same order."""
    if (starts[1:] >= stops[:-1]).all():
        return starts, stops
    is_first = _is_first_of_its_kind(starts, stops)
    starts, stops = _only(starts, is_first), _only(stops, is_first)
    if (stops - starts).max() == 1 or (np.sort(starts)[1:] >= np.sort(stops)[:-1]).all():
        return starts, stops
    return _cut_apart(starts, stops)


def joined(starts: Array, stops: Array) -> tuple[Array, Array]:
    """Merge each range that starts where the previous range stops into that range."""
    is_gap = starts[1:] != stops[:-1]
    return _only(starts, np.append(True, is_gap)), _only(stops, np.append(is_gap, True))


def _only(numbers: Array, is_kept: Array) -> Array:
    kept = numbers[: np.count_nonzero(is_kept)]
    kept[:] = numbers[is_kept]
    return kept


def _is_first_of_its_kind(starts: Array, stops: Array) -> Array:
    """False for most duplicates of an earlier range; for all, if each range is a single number."""
    order = np.argsort(starts, kind="stable")
    is_first = np.ones(len(order), np.bool_)
    for first in range(0, len(order), _BATCH):
        rows = order[first : first + _BATCH + 1]
        is_first[rows[1:]] = (np.diff(starts[rows]) != 0) | (np.diff(stops[rows]) != 0)
    return is_first


def _cut_apart(starts: Array, stops: Array) -> tuple[Array, Array]:
    """Cut the ranges at every end, and give each piece to the first range that holds it."""
    ends = np.union1d(starts, stops)
    firsts, lasts = np.searchsorted(ends, starts), np.searchsorted(ends, stops)
    nobody = len(starts)
    owners = np.full(len(ends), nobody, np.int32)
    # A range claims two blocks of 2**level pieces that cover it. Blocks are then halved.
    levels = np.log2(lasts - firsts).astype(np.int8)
    for level in range(int(levels.max()), -1, -1):
        size = 1 << level
        owners[size:] = np.minimum(owners[size:], owners[:-size])
        claimants = np.flatnonzero(levels == level).astype(np.int32)
        np.minimum.at(owners, firsts[claimants], claimants)
        np.minimum.at(owners, lasts[claimants] - size, claimants)
    pieces = np.flatnonzero(owners != nobody)
    pieces = pieces[np.argsort(owners[pieces], kind="stable")]
    return ends[pieces], ends[pieces + 1]
