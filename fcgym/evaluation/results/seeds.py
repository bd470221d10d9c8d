"""Groups agents into the seeds of methods, and names the agents.

Agents are seeds of one method if they are declared so, or if they share a recipe and were given no
names of their own. Two agents with the same weights, or that play alike, count as one seed. An
unfinished run does not count as a seed.
"""

import dataclasses
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from fcgym.evaluation.agent import AgentRecord, Records, way_of_playing

Seeds = Mapping[str, Sequence[str]]
"""For each method, the names of the agents that are its seeds."""
_SAME_NAME = "two agents have the same name: seeds are called NAME/1, NAME/2 and so on"


class Methods(NamedTuple):
    seeds: Seeds
    declared: Sequence[str]
    """The methods that the user named, as opposed to those found by a shared recipe."""
    notes: Sequence[str]
    """Notes on the agents that do not count as seeds."""


class Candidate(NamedTuple):
    record: AgentRecord
    play: int
    """A checksum of the agent's games or replies."""


def contenders(names: Iterable[str], seeds: Seeds) -> Seeds:
    """The rows of a results table: each method with its seeds, and each other agent alone."""
    grouped = {name for group in seeds.values() for name in group}
    return {**seeds, **{name: [name] for name in names if name not in grouped}}


def find_methods(records: Records, declared: Seeds, plays: Mapping[str, int]) -> Methods:
    by_recipe: defaultdict[object, list[str]] = defaultdict(list)
    for name, group in contenders(records, declared).items():
        if name not in declared and name == records[name].source and _recipe(records[name]):
            by_recipe[_recipe(records[name])] += group

    seeds, notes = {}, []
    unnamed = [(None, names) for names in by_recipe.values() if len(names) > 1]
    for method, names in [*declared.items(), *unnamed]:
        counted: dict[str, Candidate] = {}
        for name in names:
            candidate = Candidate(records[name], plays[name])
            if reason := why_no_seed(candidate, counted):
                notes.append(f"{name} does not count as a seed: {reason}.")
            else:
                counted[name] = candidate
        if len(counted) > 1:
            seeds[method or ", ".join(counted)] = list(counted)
    # Tables and pairs list methods beside ungrouped agents, so their names must differ.
    alone = set(records).difference(*seeds.values())
    shown = {m: f"{m} ({len(seeds[m])} seeds)" if m in alone else m for m in seeds}
    return Methods(
        {shown[m]: seeds[m] for m in seeds}, [shown[m] for m in seeds if m in declared], notes
    )


def why_no_seed(candidate: Candidate, counted: Mapping[str, Candidate]) -> str | None:
    record = candidate.record
    if record.training and record.training.finished is False:
        return "its run is not finished"
    for name, (other, play) in counted.items():
        if record.checksum and record.checksum == other.checksum:
            return f"it has the same weights as {name}"
        is_same_run = (_recipe(record), record.seed) == (_recipe(other), other.seed)
        if record.checksum and _recipe(record) and is_same_run:
            return f"it has the same recipe and seed as {name}"
        if len({record.max_nodes, other.max_nodes} - {None}) > 1:
            return f"it has another budget than {name}"
        if candidate.play == play:
            return f"it plays just as {name} does"
    return None


def are_one_method(records: Iterable[AgentRecord]) -> bool:
    """Whether all the records that state a recipe state the same one."""
    return len({_recipe(record) for record in records} - {None}) <= 1


def _recipe(record: AgentRecord) -> tuple[object, ...] | None:
    """A key that is equal for the seeds of one method, or None if the record has no recipe."""
    if record.recipe is None:
        return None
    return record.recipe, record.max_nodes, record.wrappers, *way_of_playing(record).values()


def split_name(text: str, exists: Callable[[str], bool] = os.path.exists) -> tuple[str | None, str]:
    """Split [NAME=]PATH into name and path. Both may contain "=", as in λ=0.6=runs/lambda=0.6."""
    cuts = [(text[:i], text[i + 1 :]) for i in range(1, len(text) - 1) if text[i] == "="]
    if exists(text) or not cuts:
        return None, text
    return next((cut for cut in cuts if exists(cut[1])), cuts[-1])


def _numbered(method: str, n_seeds: int) -> list[str]:
    return [f"{method}/{number}" for number in range(1, n_seeds + 1)] if n_seeds > 1 else [method]


def name_agents(
    flags: Sequence[str], exists: Callable[[str], bool]
) -> tuple[dict[str, str], Seeds]:
    """Parse [NAME=]AGENT flags into the source to load for each name, and the declared seeds."""
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for flag in flags:
        if flags.count(flag) > 1:
            raise ValueError(f"the agent {flag!r} is given twice")
        name, source = split_name(flag, exists)
        groups[name or source].append(source)
    names = {name: _numbered(name, len(sources)) for name, sources in groups.items()}
    sources = {n: s for name in groups for n, s in zip(names[name], groups[name], strict=True)}
    if len(sources) < len(flags):
        raise ValueError(_SAME_NAME)
    return sources, {method: seeds for method, seeds in names.items() if len(seeds) > 1}


@dataclasses.dataclass(frozen=True, eq=False)
class Entrant:
    """An agent of one of the folders that are compared."""

    folder: str
    label: str | None
    """The NAME of NAME=FOLDER."""
    name: str
    method: str | None
    """The method that the agent is a seed of, within its folder."""
    is_declared: bool
    record: AgentRecord
    play: int
    """A checksum of the agent's games or replies."""

    def is_twin_of(self, other: "Entrant") -> bool:
        """Whether `other` is the same agent with the same games, in another folder."""
        own, theirs = (
            (each.record.version, each.record.prompting, each.record.max_nodes, each.play)
            for each in (self, other)
        )
        return self.folder != other.folder and own == theirs


def name_entrants(
    folders: Sequence[Sequence[Entrant]],
) -> tuple[dict[str, Entrant], Seeds, list[str]]:
    """Return the distinct agents under unique names, the declared seeds, and any notes."""
    everyone = [entrant for folder in folders for entrant in folder]
    labelled = {entrant for folder in folders for entrant in _meant_by_label(folder, everyone)}
    groups: defaultdict[tuple[str, object], list[Entrant]] = defaultdict(list)
    notes = []
    for entrant in everyone:
        name, kin = (entrant.label, None) if entrant in labelled else _group_key(entrant, everyone)
        namesakes = (each for key in groups if key[0] == name for each in groups[key])
        if not (twin := next(filter(entrant.is_twin_of, namesakes), None)):
            groups[str(name), kin].append(entrant)
        elif entrant in labelled:
            notes.append(f"{entrant.folder} has the same games as {twin.folder}: one seed.")

    wanted = {entrant: entrant.name for group in groups.values() for entrant in group}
    for (name, _), group in groups.items():
        if group[0] in labelled or len({entrant.folder for entrant in group}) > 1:
            wanted |= zip(group, _numbered(name, len(group)), strict=True)
    kept = [entrant for entrant in everyone if entrant in wanted]
    names = dict(zip(kept, told_apart([(wanted[e], e.folder) for e in kept]), strict=True))
    methods = [(name, group) for (name, _), group in groups.items() if len(group) > 1]
    method_names = told_apart([(name, group[0].folder) for name, group in methods])
    seeds = {
        name: [names[entrant] for entrant in group]
        for name, (_, group) in zip(method_names, methods, strict=True)
    }
    return {name: entrant for entrant, name in names.items()}, seeds, notes


def _group_key(entrant: Entrant, everyone: Sequence[Entrant]) -> tuple[str, object]:
    """The agent's or its method's name, and the key that namesakes must share to be grouped."""
    name, group = entrant.name, [entrant]
    if entrant.method and entrant.is_declared:
        name = entrant.method
        group = [e for e in everyone if (e.folder, e.method) == (entrant.folder, name)]
    recipe, *others = {_recipe(each.record) for each in group}
    return name, recipe if recipe and not others else entrant.folder


def _meant_by_label(folder: Sequence[Entrant], everyone: Sequence[Entrant]) -> Sequence[Entrant]:
    """The agents that NAME=FOLDER names: the folder's one agent or method, not its baselines."""
    if folder[0].label is None:
        return []

    def is_elsewhere(entrant: Entrant) -> bool:
        return any(other.name == entrant.name and entrant.is_twin_of(other) for other in everyone)

    own = [entrant for entrant in folder if not entrant.record.is_shipped]
    for some in (folder, own, [entrant for entrant in own or folder if not is_elsewhere(entrant)]):
        if len(some) == 1 or (some and some[0].method and len({e.method for e in some}) == 1):
            return some
    names = ", ".join(entrant.name for entrant in folder)
    raise ValueError(
        f"{folder[0].label}={folder[0].folder} could mean any of {names}: "
        "evaluate that method into a folder of its own, or leave out the name"
    )


def told_apart(wanted: Sequence[tuple[str, str]]) -> list[str]:
    """Unique names from (name, folder) pairs. A name that repeats gets its folder as a prefix."""
    counts = Counter(name for name, _ in wanted)
    names = [name if counts[name] == 1 else f"{folder}/{name}" for name, folder in wanted]
    if len(set(names)) < len(names):
        raise ValueError(_SAME_NAME)
    return names
