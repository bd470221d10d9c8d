"""Millions of ranges of numbers, as an array of starts and one of stops."""

import numpy as np

from fcgym.arrays import Array


def without_repeats(starts: Array, stops: Array) -> tuple[Array, Array]:
    """The same numbers in the same order, each only where it first stands."""
    if (starts[1:] >= stops[:-1]).all():
        return starts, stops
    is_first = _is_first_of_its_kind(starts, stops)
    starts, stops = starts[is_first], stops[is_first]
    if (np.sort(starts)[1:] >= np.sort(stops)[:-1]).all():
        return starts, stops
    return _cut_apart(starts, stops)


def joined(starts: Array, stops: Array) -> tuple[Array, Array]:
    """With each range that goes on where the last one stops made part of it."""
    if not len(starts):
        return starts, stops
    is_gap = starts[1:] != stops[:-1]
    return starts[np.append(True, is_gap)], stops[np.append(is_gap, True)]


def _is_first_of_its_kind(starts: Array, stops: Array) -> Array:
    """False for most ranges that stood before, which in a list of single numbers is all."""
    order = np.argsort(starts, kind="stable")
    is_same = np.ones(len(order) - 1, np.bool_)
    for ends in (starts, stops):
        in_order = ends[order]
        is_same &= in_order[1:] == in_order[:-1]
        del in_order  # before the next one is made
    is_first = np.ones(len(order), np.bool_)
    is_first[order[1:]] = ~is_same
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
