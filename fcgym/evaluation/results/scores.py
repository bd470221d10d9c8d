"""One array of scores, whose rows have names. Games, puzzles and benchmark entries all use it."""

import dataclasses
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import msgspec

from fcgym.arrays import Array
from fcgym.evaluation.results import statistics
from fcgym.evaluation.results.seeds import Seeds, contenders
from fcgym.evaluation.results.statistics import Estimate, Interval


class Difference(msgspec.Struct):
    first: str
    second: str
    difference: float
    interval: Interval


@dataclasses.dataclass(frozen=True)
class Scores:
    array: Array
    """The scores, with the shape (agents or seeds, items, samples) that statistics.py takes."""
    rows: Mapping[str, Sequence[int]]
    """For each name, its indices on the first axis: one for an agent, several for a method."""

    @classmethod
    def of_agents(cls, names: Iterable[str], array: Array) -> Self:
        return cls(array, {name: [row] for row, name in enumerate(names)})

    def by_method(self, seeds: Seeds) -> Self:
        """The same scores, with each method's seeds grouped under the method's name."""
        groups = contenders(self.rows, seeds)
        rows = {name: [row for seed in groups[name] for row in self.rows[seed]] for name in groups}
        return dataclasses.replace(self, rows=rows)

    def on(self, items: Any = slice(None), samples: Any = slice(None)) -> Self:
        return dataclasses.replace(self, array=self.array[:, items][:, :, samples])

    def __getitem__(self, name: str) -> Array:
        return self.array[list(self.rows[name])]

    def estimate(self, name: str) -> Estimate:
        return statistics.estimate(self[name])

    def difference(self, first: str, second: str) -> Difference:
        return Difference(first, second, *statistics.difference(self[first], self[second]))

    def differences(self, names: Iterable[str]) -> list[Difference]:
        return [self.difference(*pair) for pair in itertools.combinations(names, 2)]

    def ranked(self) -> list[str]:
        """The names, highest mean first."""
        return sorted(self.rows, key=lambda name: -self.estimate(name).mean)

    def lead(self) -> Difference | None:
        """The best mean minus the next best, or None if there is only one name."""
        return self.difference(*self.ranked()[:2]) if len(self.rows) > 1 else None
