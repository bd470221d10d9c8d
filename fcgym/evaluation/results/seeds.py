"""Which agents are the seeds of one method."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from fcgym.evaluation.records import AgentRecord, method_of

Seeds = Mapping[str, Sequence[str]]
"""For each method, the names of the agents that are its seeds."""


def seeds_in(summary: Mapping[str, Any]) -> dict[str, list[str]]:
    return {name: method["agents"] for name, method in summary["methods"].items()}


def group_seeds(agents: Mapping[str, AgentRecord], declared: Seeds) -> tuple[Seeds, list[str]]:
    """The declared groups, and those of unnamed agents with one recipe; and notes on who is out."""
    grouped = {name for names in declared.values() for name in names}
    by_method: defaultdict[object, list[str]] = defaultdict(list)
    for name, record in agents.items():
        if name == record.source and name not in grouped and method_of(record):
            by_method[method_of(record)].append(name)

    seeds, notes = {}, []
    unnamed = [(None, names) for names in by_method.values() if len(names) > 1]
    for method, names in [*declared.items(), *unnamed]:
        counted: dict[str, AgentRecord] = {}
        for name in names:
            if reason := _why_no_seed(agents[name], counted):
                notes.append(f"{name} does not count as a seed: {reason}.")
            else:
                counted[name] = agents[name]
        if len(counted) > 1:
            seeds[method or ", ".join(counted)] = list(counted)
    return seeds, notes


def _why_no_seed(record: AgentRecord, counted: Mapping[str, AgentRecord]) -> str | None:
    if record.training and record.training.finished is False:
        return "its run is not finished"
    for name, other in counted.items():
        if record.checksum is None:
            continue
        if record.checksum == other.checksum:
            return f"it has the same weights as {name}"
        if method_of(record) and (method_of(record), record.seed) == (method_of(other), other.seed):
            return f"it has the same recipe and seed as {name}"
    return None
