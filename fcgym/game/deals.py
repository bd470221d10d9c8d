"""Deal numbers, the named splits, and lists such as "5,9,100-200"."""

import array
import functools
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

import numpy as np

from fcgym.arrays import Array
from fcgym.errors import quoted, whole_number
from fcgym.game.spans import joined, without_repeats
from fcgym.kernels.dealing import MAX_DEAL

SPLITS = {
    "test": range(1, 32_001),
    "validation": range(32_001, 64_001),
    "train": range(1_000_001, 2**31),
}
POOLS = {3: "train-3cells", 2: "train-2cells", 1: "train-1cell"}
"""For each number of cells, the training deals that the solver has won without take-back."""
LISTED_SPLITS = {"hard": SPLITS["validation"].stop, "hard-validation": 371_347} | dict.fromkeys(
    POOLS.values(), SPLITS["train"].start
)
"""The first candidate deal of each split whose file is a bitmap of the deals from there on."""
SPLITS_FOLDER = Path(__file__).with_name("splits")

DealSpec: TypeAlias = str | int | Iterable[int]

_PART = re.compile(r"([0-9]{1,20})(?:\s*[-\u2013]\s*([0-9]{1,20}))?")
_THOUSANDS = re.compile(r"(?<![0-9])[1-9][0-9]{0,2},0[0-9]{2}(?![0-9])")
_RANGES_AT_ONCE = 65_536


def checked_deal(deal: object) -> int:
    return whole_number("a deal number", deal, 1, MAX_DEAL)


class Deals:
    """An ordered set of deal numbers, stored as ranges so that a large set takes little memory.

    A `Deals` has a length, iterates over its deal numbers in the order given, and prints as text
    that `parse` reads. Build one with `parse` or `of`: the constructor takes ranges of step 1 and
    does not check them for overlaps.
    """

    def __init__(self, ranges: Iterable[range]) -> None:
        ends = [(each.start, each.stop) for each in ranges]
        self._starts, self._stops = np.array(ends, np.int64).reshape(-1, 2).T

    @classmethod
    def parse(cls, spec: "DealSpec | Deals") -> "Deals":
        """Return the deals given by a split's name, a text, a number, a range or a list of numbers.

        A split is a named set of deals, such as "test". A text lists numbers and inclusive ranges,
        as in "5,9,100-200". A deal that is given twice counts once.

        Raises:
            ValueError: if there is no deal, or a deal is not from 1 to `2**33 - 1`.
        """
        if isinstance(spec, Deals):
            return spec
        if isinstance(spec, str):
            return _parse_text(spec)
        if isinstance(spec, range) and spec.step == 1:
            return cls.of([_span(spec[0], spec[-1])] if spec else [])
        if getattr(spec, "ndim", 1) == 0 or not isinstance(spec, Iterable):
            return cls.of([_span(spec, spec)])
        numbers = np.array([checked_deal(deal) for deal in spec], np.int64)
        return deals_between(numbers, numbers + 1)

    @classmethod
    def of(cls, ranges: list[range]) -> "Deals":
        """Return the deals in a list of ranges of step 1. A deal in several ranges counts once."""
        return deals_between(*spans_of(cls(ranges)))

    @property
    def ranges(self) -> tuple[range, ...]:
        """The deals as ranges of consecutive numbers, in order."""
        return tuple(self._each_range())

    def _each_range(self) -> Iterator[range]:
        for first in range(0, len(self._starts), _RANGES_AT_ONCE):
            some = slice(first, first + _RANGES_AT_ONCE)
            yield from map(range, self._starts[some].tolist(), self._stops[some].tolist())

    def __len__(self) -> int:
        return int(self._stops.sum() - self._starts.sum())

    def __iter__(self) -> Iterator[int]:
        return itertools.chain.from_iterable(self._each_range())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Deals):
            return NotImplemented
        return all(map(np.array_equal, spans_of(self), spans_of(other)))

    def __hash__(self) -> int:
        return hash((self._starts.tobytes(), self._stops.tobytes()))

    def __str__(self) -> str:
        return ",".join(f"{r[0]}-{r[-1]}" if len(r) > 1 else str(r[0]) for r in self._each_range())

    def __repr__(self) -> str:
        return f"Deals.parse('{self}')"

    def overlaps(self, other: "DealSpec | Deals") -> bool:
        """Return whether these deals share a deal with `other`, given in any form `parse` takes."""
        starts, stops = spans_of(Deals.parse(other))
        begun = np.searchsorted(np.sort(starts), self._stops, side="left")
        ended = np.searchsorted(np.sort(stops), self._starts, side="right")
        return bool((begun > ended).any())

    def shards(self, size: int, skip: int = 0) -> Iterator[Array]:
        """Yield the deal numbers after the first `skip`, as int64 arrays of up to `size` each."""
        ends = np.cumsum(self._stops - self._starts)
        total = len(self)
        for first in range(skip, total, size):
            indices = np.arange(first, min(first + size, total))
            spans = np.searchsorted(ends, indices, side="right")
            yield self._stops[spans] - (ends[spans] - indices)


def spans_of(deals: Deals) -> tuple[Array, Array]:
    """The ranges' starts and stops, each int64 (n,). Callers must not change the arrays."""
    return deals._starts, deals._stops


def deals_between(starts: Array, stops: Array) -> Deals:
    """Build `Deals` from the starts and stops of ranges that may overlap, overwriting both."""
    if not len(starts):
        raise ValueError("the list of deals is empty")
    deals = Deals(())
    deals._starts, deals._stops = joined(*without_repeats(starts, stops))
    return deals


def deals_among(batches: Iterable[tuple[Array, Array]]) -> Deals:
    """Build `Deals` from batches of ranges, dropping repeats batch by batch to save memory."""
    starts, stops = array.array("q"), array.array("q")
    for batch in batches:
        new_starts, new_stops = joined(*without_repeats(*batch))
        starts.frombytes(new_starts.tobytes())
        stops.frombytes(new_stops.tobytes())
    return deals_between(np.asarray(starts), np.asarray(stops))


@functools.cache
def listed_split(name: str) -> Deals:
    bits = np.unpackbits(np.load(SPLITS_FOLDER / f"{name}.npy"))
    numbers = LISTED_SPLITS[name] + np.flatnonzero(bits)
    return deals_between(numbers, numbers + 1)


def _span(first: object, last: object) -> range:
    deals = range(checked_deal(first), checked_deal(last) + 1)
    if not deals:
        raise ValueError(f"the range of deals {first}-{last} runs backwards")
    return deals


def _parse_text(text: str) -> Deals:
    if text in LISTED_SPLITS:
        return listed_split(text)
    if found := _THOUSANDS.search(text):
        raise ValueError(
            f"the comma in {quoted(found[0])} separates deals: write the number without it"
        )
    parts = [part.strip() for part in text.split(",") if part.strip()]
    return Deals.of([each for part in parts for each in _parse_part(part)])


def _parse_part(part: str) -> tuple[range, ...]:
    if part.lower() in SPLITS:
        return (SPLITS[part.lower()],)
    if part.lower() in LISTED_SPLITS:
        return listed_split(part.lower()).ranges
    found = _PART.fullmatch(part)
    if found is None:
        raise ValueError(
            f"cannot read the deals {quoted(part)}: write numbers and ranges, "
            f"as in 5,9,100-200, or one of {', '.join([*SPLITS, *LISTED_SPLITS])}"
        )
    return (_span(int(found[1]), int(found[2] or found[1])),)
