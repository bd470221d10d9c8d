"""Deal numbers, the named splits, and lists such as "5,9,100-200"."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from fcgym.arrays import Array
from fcgym.errors import whole_number
from fcgym.game.formats.text import quoted
from fcgym.kernels.dealing import MAX_DEAL

SPLITS = {
    "test": range(1, 32_001),
    "validation": range(32_001, 64_001),
    "train": range(1_000_001, 2**31),
}

DealSpec: TypeAlias = str | int | Iterable[int]

_PART = re.compile(r"([0-9]{1,20})(?:\s*[-\u2013]\s*([0-9]{1,20}))?")


_THOUSANDS = re.compile(r"(?<![0-9])[1-9][0-9]{0,2},0[0-9]{2}(?![0-9])")


def checked_deal(deal: object) -> int:
    return whole_number("a deal number", deal, 1, MAX_DEAL)


@dataclass(frozen=True)
class Deals:
    """Distinct deals in the order given, kept as ranges however many there are."""

    ranges: tuple[range, ...]

    @classmethod
    def parse(cls, spec: "DealSpec | Deals") -> "Deals":
        """Read a split's name, "5,9,100-200", a number, a range or a list. Repeats count once."""
        if isinstance(spec, Deals):
            return spec
        if isinstance(spec, str):
            if found := _THOUSANDS.search(spec):
                raise ValueError(
                    f"the comma in {quoted(found[0])} separates deals: write the number without it"
                )
            ranges = [_parse_part(part.strip()) for part in spec.split(",") if part.strip()]
        elif isinstance(spec, range) and spec.step == 1:
            ranges = [_span(spec[0], spec[-1])] if spec else []
        elif getattr(spec, "ndim", 1) == 0 or not isinstance(spec, Iterable):
            ranges = [_span(spec, spec)]
        else:
            ranges = [_span(deal, deal) for deal in spec]
        return cls.of(ranges)

    @classmethod
    def of(cls, ranges: list[range]) -> "Deals":
        if not ranges:
            raise ValueError("the list of deals is empty")
        return cls(tuple(_joined(_without_repeats(ranges))))

    def __len__(self) -> int:
        return sum(map(len, self.ranges))

    def __iter__(self) -> Iterator[int]:
        return itertools.chain.from_iterable(self.ranges)

    def __str__(self) -> str:
        return ",".join(f"{r[0]}-{r[-1]}" if len(r) > 1 else str(r[0]) for r in self.ranges)

    def overlaps(self, other: "DealSpec | Deals") -> bool:
        pairs = itertools.product(self.ranges, Deals.parse(other).ranges)
        return any(a.start < b.stop and b.start < a.stop for a, b in pairs)

    def shards(self, size: int, skip: int = 0) -> Iterator[Array]:
        """The deals after the first `skip`, as int64 arrays of at most `size`."""
        pieces: list[Array] = []
        room = size
        for whole in self.ranges:
            rest, skip = whole[skip:], max(skip - len(whole), 0)
            while rest:
                piece, rest = rest[:room], rest[room:]
                pieces.append(np.arange(piece.start, piece.stop, dtype=np.int64))
                room -= len(piece)
                if not room:
                    yield np.concatenate(pieces)
                    pieces, room = [], size
        if pieces:
            yield np.concatenate(pieces)


def _span(first: object, last: object) -> range:
    deals = range(checked_deal(first), checked_deal(last) + 1)
    if not deals:
        raise ValueError(f"the range of deals {first}-{last} runs backwards")
    return deals


def _parse_part(part: str) -> range:
    if part.lower() in SPLITS:
        return SPLITS[part.lower()]
    found = _PART.fullmatch(part)
    if found is None:
        raise ValueError(
            f"cannot read the deals {quoted(part)}: write numbers and ranges, "
            f"as in 5,9,100-200, or one of {', '.join(SPLITS)}"
        )
    return _span(int(found[1]), int(found[2] or found[1]))


def _without_repeats(ranges: list[range]) -> Iterator[range]:
    """Cut the ranges at every end, and give each piece to the first range that holds it."""
    if all(len(each) == 1 for each in ranges):  # as in a long file
        yield from {each.start: each for each in ranges}.values()
        return
    ends = sorted({end for r in ranges for end in (r.start, r.stop)})
    index = {end: i for i, end in enumerate(ends)}
    untaken = list(range(len(ends)))  # points on toward the next piece that nobody has
    for whole in ranges:
        piece, stop = index[whole.start], index[whole.stop]
        while piece < stop:
            if untaken[piece] == piece:
                yield range(ends[piece], ends[piece + 1])
                untaken[piece] = piece + 1
            untaken[piece] = untaken[untaken[piece]]
            piece = untaken[piece]


def _joined(ranges: Iterable[range]) -> list[range]:
    joined: list[range] = []
    for deals in ranges:
        if joined and joined[-1].stop == deals.start:
            joined[-1] = range(joined[-1].start, deals.stop)
        else:
            joined.append(deals)
    return joined
