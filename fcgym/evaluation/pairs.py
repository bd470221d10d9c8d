"""Differences between agents and between methods, from which agents won each deal."""

import itertools
import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fcgym.evaluation.statistics import (
    Outcomes,
    difference_interval,
    paired_interval,
    seeds_interval,
)

Seeds = Mapping[str, Sequence[str]]
"""For each method, the names of the agents that are its seeds."""


def seeds_in(summary: Mapping[str, Any]) -> dict[str, list[str]]:
    return {name: method["agents"] for name, method in summary["methods"].items()}


def seeds_of_one_method(abouts: Mapping[str, Mapping[str, Any]]) -> dict[str, list[str]]:
    """Group the learned agents whose configs differ only in their seed."""
    groups: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for name, about in abouts.items():
        if "recipe" in about and "seed" in about:
            groups[json.dumps(about["recipe"])].setdefault(about["seed"], name)
    return {", ".join(runs.values()): [*runs.values()] for runs in groups.values() if len(runs) > 1}


def comparisons(names: list[str], outcomes: Outcomes, seeds: Seeds) -> dict[str, Any]:
    """A summary's `pairs`, `methods` and `method_pairs`."""

    def outcomes_of(chosen: Sequence[str]) -> Outcomes:
        columns = [names.index(name) for name in chosen]
        counts: Counter[tuple[bool, ...]] = Counter()
        for won, count in outcomes.items():
            counts[tuple(won[column] for column in columns)] += count
        return counts

    methods = {method: _method(own, outcomes_of(own)) for method, own in seeds.items()}
    method_pairs = []
    for first, second in itertools.combinations(seeds, 2):
        both = outcomes_of([*seeds[first], *seeds[second]])
        pair = {
            "first": first,
            "second": second,
            "difference": methods[first]["win_rate"] - methods[second]["win_rate"],
            "interval": list(difference_interval(both, len(seeds[first]))),
        }
        method_pairs.append(pair)
    return {"pairs": _pairs(names, outcomes), "methods": methods, "method_pairs": method_pairs}


def _pairs(names: list[str], outcomes: Outcomes) -> list[dict[str, Any]]:
    won = np.array(list(outcomes), float)
    counts = np.array(list(outcomes.values()))
    n_deals = int(counts.sum())
    only = ((won * counts[:, None]).T @ (1 - won)).astype(int).tolist()
    return [
        {
            "first": names[i],
            "second": names[j],
            "only_first_won": only[i][j],
            "only_second_won": only[j][i],
            "difference": (only[i][j] - only[j][i]) / n_deals,
            "interval": list(paired_interval(only[i][j], only[j][i], n_deals)),
        }
        for i, j in itertools.combinations(range(len(names)), 2)
    ]


def _method(names: Sequence[str], outcomes: Outcomes) -> dict[str, Any]:
    wins = sum(sum(won) * count for won, count in outcomes.items())
    return {
        "agents": list(names),
        "win_rate": wins / (len(names) * sum(outcomes.values())),
        "interval": list(seeds_interval(outcomes)),
        "interval_kind": "t",
    }
