"""Names the agents of several folders, and finds which of them are the seeds of one method."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from fcgym.evaluation.games.game import GameRecord
from fcgym.evaluation.games.settings import EvaluationSettings
from fcgym.evaluation.records import AgentRecord, method_of
from fcgym.evaluation.results.seeds import Seeds


@dataclasses.dataclass(frozen=True, eq=False)
class Folder:
    path: Path
    label: str | None
    """The method that it is declared to be a seed of."""
    summary: Mapping[str, Any]
    settings: EvaluationSettings
    seeds: Seeds
    games: Mapping[str, Mapping[int, GameRecord]]
    """By agent and deal."""

    @property
    def any_games(self) -> Mapping[int, GameRecord]:
        return next(iter(self.games.values()))


class Entry(NamedTuple):
    """An agent of one folder."""

    folder: Folder
    name: str

    @property
    def games(self) -> Mapping[int, GameRecord]:
        return self.folder.games[self.name]

    @property
    def record(self) -> AgentRecord:
        return self.folder.settings.agents[self.name]


class _Group(NamedTuple):
    name: str
    entries: list[Entry]
    renames: bool = False
    """Its entries are called after it, as NAME/1, NAME/2 and so on."""


def name_entries(
    folders: list[Folder], deals: list[int]
) -> tuple[dict[str, Entry], Seeds, list[str]]:
    """Each agent once, under a name of its own; the groups of seeds; and notes."""
    labelled: defaultdict[str, list[Entry]] = defaultdict(list)
    unlabelled: list[_Group] = []
    notes = []
    for folder in folders:
        own = _own_entries(folder, folders, deals)
        for entry in own:
            seeds = labelled[str(folder.label)]
            if twin := _twin(entry, seeds, deals):
                notes.append(f"{folder.path} has the same games as {twin.folder.path}: one seed.")
            else:
                seeds.append(entry)
        unlabelled += _groups_in(folder, skipped=own)

    groups = [_Group(label, entries, renames=True) for label, entries in labelled.items()]
    groups += _joined(unlabelled, deals)
    names = {entry: entry.name for group in groups for entry in group.entries}
    for group in groups:
        if group.renames:
            numbered = (f"{group.name}/{n}" for n in range(1, len(group.entries) + 1))
            names |= zip(
                group.entries, numbered if group.entries[1:] else [group.name], strict=True
            )

    places = {
        Entry(f, name): (i, n) for i, f in enumerate(folders) for n, name in enumerate(f.games)
    }
    in_order = sorted(names, key=places.__getitem__)
    names = dict(zip(in_order, _apart([(names[e], e.folder) for e in in_order]), strict=True))
    methods = [group for group in groups if len(group.entries) > 1]
    method_names = _apart([(group.name, group.entries[0].folder) for group in methods])
    declared = {
        name: [names[entry] for entry in group.entries]
        for name, group in zip(method_names, methods, strict=True)
    }
    return {name: entry for entry, name in names.items()}, declared, notes


def _own_entries(folder: Folder, folders: list[Folder], deals: list[int]) -> list[Entry]:
    """Those that its label stands for: its one agent or method, not the baselines beside it."""
    if folder.label is None:
        return []
    entries = [Entry(folder, name) for name in folder.games]

    def is_one_method(some: list[Entry]) -> bool:
        names = {entry.name for entry in some}
        return len(names) == 1 or names in map(set, folder.seeds.values())

    def is_elsewhere(entry: Entry) -> bool:
        others = [Entry(other, entry.name) for other in folders if entry.name in other.games]
        return _twin(entry, others, deals) is not None

    not_shipped = [entry for entry in entries if not entry.record.is_shipped]
    for own in (entries, not_shipped, [e for e in not_shipped or entries if not is_elsewhere(e)]):
        if is_one_method(own):
            return own
    raise ValueError(
        f"{folder.label}={folder.path} could mean any of {', '.join(folder.games)}: "
        "evaluate that method into a folder of its own, or leave out the name"
    )


def _groups_in(folder: Folder, skipped: list[Entry]) -> list[_Group]:
    """Its declared groups, and each other agent alone. Unnamed runs are grouped anew, later."""
    entries = {name: Entry(folder, name) for name in folder.games}
    groups = [
        _Group(method, [entries[name] for name in names if entries[name] not in skipped])
        for method, names in folder.seeds.items()
        if method != ", ".join(names)
    ]
    taken = {*skipped, *(entry for group in groups for entry in group.entries)}
    alone = [_Group(name, [entry]) for name, entry in entries.items() if entry not in taken]
    return [group for group in groups if group.entries] + alone


def _joined(groups: list[_Group], deals: list[int]) -> list[_Group]:
    """Groups of one name become one if they played the same games, or have the same recipe."""
    joined: list[_Group] = []
    for group in groups:
        for index, earlier in enumerate(joined):
            if earlier.name != group.name:
                continue
            new = [entry for entry in group.entries if not _twin(entry, earlier.entries, deals)]
            methods = {method_of(entry.record) for entry in (*earlier.entries, *new)}
            if not new:
                break
            if len(methods) == 1 and None not in methods:
                joined[index] = _Group(group.name, [*earlier.entries, *new], renames=True)
                break
        else:
            joined.append(group)
    return joined


def _twin(entry: Entry, others: list[Entry], deals: list[int]) -> Entry | None:
    """The same agent with the same games, in another folder."""

    def is_twin(other: Entry) -> bool:
        same_games = (other.games[deal].moves == entry.games[deal].moves for deal in deals)
        is_same_agent = other.record.version == entry.record.version
        is_same_agent &= other.record.prompting == entry.record.prompting
        return other.folder is not entry.folder and is_same_agent and all(same_games)

    return next(filter(is_twin, others), None)


def _apart(wanted: list[tuple[str, Folder]]) -> list[str]:
    """Those that want the same name are told apart by their folders."""
    counts = Counter(name for name, _ in wanted)
    names = [name if counts[name] == 1 else f"{folder.path}/{name}" for name, folder in wanted]
    if len(set(names)) < len(names):
        raise ValueError("two agents have the same name: seeds are called NAME/1, NAME/2 and so on")
    return names
