"""Joins folders of results into what one evaluation of all their agents would have given."""

import threading
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fcgym.arrays import Array
from fcgym.evaluation.checking import Game, checked_games
from fcgym.evaluation.harness import EvaluationJob
from fcgym.evaluation.pairs import seeds_in, seeds_of_one_method
from fcgym.evaluation.results import Evaluation, read_summary
from fcgym.evaluation.runner import SHARD
from fcgym.evaluation.shard import as_lines
from fcgym.evaluation.terms import Terms
from fcgym.game.deals import Deals
from fcgym.jobs.loop import Running, ShardResult, run_job
from fcgym.jobs.storage import differences_between

_ANALYSES = {
    "explain": ("mistake", "decisions_until_fatal"),
    "optimal": ("optimal_moves", "single_card_moves"),
    "difficulty": ("fewest_cells", "won_with_cells"),
    "short": (),
}
"""Each with the fields that it adds to a game."""


class _Folder(NamedTuple):
    path: Path
    summary: dict[str, Any]
    games: dict[str, dict[int, Game]]
    """By agent and deal."""

    @property
    def settings(self) -> Any:
        return self.summary["settings"]

    @property
    def any_games(self) -> dict[int, Game]:
        return next(iter(self.games.values()))


class _Entry(NamedTuple):
    """An agent of one folder."""

    folder: _Folder
    name: str

    @property
    def games(self) -> dict[int, Game]:
        return self.folder.games[self.name]

    @property
    def result(self) -> Any:
        return self.folder.summary["agents"][self.name]

    @property
    def traits(self) -> Any:
        return self.folder.settings["agents"][self.name]


def compare(folders: Sequence[Path | str], *, out: Path | str | None = None) -> Evaluation:
    """Replay the games of folders that `evaluate` wrote, and compare all their agents.

    It needs no weights. Agents of one name become the seeds of a method, unless they played the
    same games. The summary's `notes` say what was left out, such as deals that not all have.

    Args:
        folders: one or more.
        out: a folder for the joint summary.json and games.jsonl.

    Raises:
        StorageError: if a game does not replay, or a summary disagrees with its games.
        ValueError: if the rules or the budgets differ, or no deal is in all.
    """
    if isinstance(folders, str | Path) or not len(folders):
        raise ValueError("compare takes a list of one or more folders")
    summaries = {Path(path): read_summary(Path(path)) for path in folders}
    _check_same_terms(summaries)
    read = [_Folder(path, summary, _games_in(path, summary)) for path, summary in summaries.items()]
    deals = [deal for deal in read[0].any_games if all(deal in each.any_games for each in read)]
    if not deals:
        raise ValueError("these folders have no deal in common")

    entries, seeds = _named_entries(read, deals)
    settings = _joint_settings(read, deals, entries)
    about = {name: entry.result["about"] for name, entry in entries.items()}
    work = _JointShard(read, entries, settings)
    job = EvaluationJob(work, SHARD, settings, about, seeds, _notes(read, deals, entries))
    folder = None if out is None else Path(out)
    return Evaluation(run_job(job, Deals.parse(deals), Running(folder)), folder)


def _check_same_terms(summaries: Mapping[Path, Any]) -> None:
    def shared(summary: Mapping[str, Any]) -> dict[str, Any]:
        terms = Terms.stored_in(summary["settings"])
        return terms.stored() | {"env_id": terms.task.name}

    (first_path, first), *others = summaries.items()
    for path, summary in others:
        if differences := "; ".join(differences_between(shared(first), shared(summary))):
            raise ValueError(f"{path} has other rules or budgets than {first_path}: {differences}")


def _games_in(path: Path, summary: Mapping[str, Any]) -> dict[str, dict[int, Game]]:
    games: defaultdict[str, dict[int, Game]] = defaultdict(dict)
    for game in checked_games(path, summary):
        games[game["agent"]][game["deal"]] = game
    return games


def _named_entries(
    folders: list[_Folder], deals: list[int]
) -> tuple[dict[str, _Entry], dict[str, list[str]]]:
    """As `fcgym evaluate` names them: the seeds of NAME are NAME/1, NAME/2 and so on."""
    groups: defaultdict[str, list[_Entry]] = defaultdict(list)
    for folder in folders:
        for name in folder.games:
            method = name.rpartition("/")[0]
            group = groups[method if name in seeds_in(folder.summary).get(method, ()) else name]
            entry = _Entry(folder, name)
            if not any(o.folder is not folder and _play_alike(o, entry, deals) for o in group):
                group.append(entry)

    entries: dict[str, _Entry] = {}
    seeds: dict[str, list[str]] = {}
    for name, group in groups.items():
        if len(group) > 1:
            seeds[name] = [f"{name}/{number}" for number in range(1, len(group) + 1)]
        entries.update(zip(seeds.get(name, [name]), group, strict=True))
    if len(entries) < sum(map(len, groups.values())):
        raise ValueError("two agents have the same name: seeds are called NAME/1, NAME/2 and so on")

    grouped = {name for names in seeds.values() for name in names}
    runs = {name: entry.result["about"] for name, entry in entries.items() if name not in grouped}
    seeds |= seeds_of_one_method(
        {n: about for n, about in runs.items() if about.get("source") == n}
    )
    for folder in folders:  # and the groups that were given in Python, under any names
        for method, names in seeds_in(folder.summary).items():
            is_known = any(set(names) <= set(known) for known in seeds.values())
            if not is_known and set(names) <= set(entries):
                seeds.setdefault(method, names)
    return entries, seeds


def _play_alike(one: _Entry, other: _Entry, deals: list[int]) -> bool:
    same_games = (one.games[deal]["moves"] == other.games[deal]["moves"] for deal in deals)
    return one.traits["version"] == other.traits["version"] and all(same_games)


def _joint_settings(
    folders: list[_Folder], deals: list[int], entries: Mapping[str, _Entry]
) -> dict[str, Any]:
    first = folders[0].settings
    terms = Terms.stored_in(first)
    has_all = len(deals) == len(folders[0].any_games)
    masks = {name: value for name, value in terms.task.options.items() if name == "mask_repeats"}
    return {
        "command": "compare",
        "solver_version": first["solver_version"],
        "deals": first["deals"] if has_all else str(Deals.parse(deals)),
        **terms.stored(),
        **{name: all(folder.settings[name] for folder in folders) for name in _ANALYSES},
        "explain_nodes": min(folder.settings["explain_nodes"] for folder in folders),
        "order": list(entries),
        "agents": {name: entry.traits | masks for name, entry in entries.items()},
    }


def _notes(folders: list[_Folder], deals: list[int], entries: Mapping[str, _Entry]) -> list[str]:
    notes = []
    if any(len(folder.any_games) > len(deals) for folder in folders):
        sizes = ", ".join(f"{len(folder.any_games):,} in {folder.path}" for folder in folders)
        notes.append(f"Only the {len(deals):,} deals in common are compared, of {sizes}.")
    for name in _ANALYSES:
        if len({folder.settings[name] for folder in folders}) > 1:
            notes.append(f"Not all folders were made with `{name}`, so it is left out.")
    for name, entry in entries.items():
        if n_games := sum(entry.games[deal].get("corrected", 0) for deal in deals):
            notes.append(
                f"{n_games:,} plans of {name} break the repeat mask or the time limit, "
                "which fcgym 0.1 let pass. They count as lost."
            )
    return notes


class _JointShard:
    def __init__(
        self, folders: list[_Folder], entries: Mapping[str, _Entry], settings: Mapping[str, Any]
    ) -> None:
        self._entries = entries
        self._solver = next(f for f in folders if f.settings["short"] == settings["short"])
        self._dropped = {"corrected"}
        for name, fields in _ANALYSES.items():
            self._dropped.update(() if settings[name] else fields)

    def __call__(self, deals: Array, _cancel: threading.Event | None = None) -> ShardResult:
        games = [self._game(deal, name) for deal in deals.tolist() for name in self._entries]
        return ShardResult(len(deals), as_lines(games), self._totals(len(deals)), games)

    def _game(self, deal: int, name: str) -> Game:
        facts = {
            key: self._solver.any_games[deal][key] for key in ("solver_verdict", "solver_length")
        }
        game = self._entries[name].games[deal] | facts | {"agent": name}
        return {key: value for key, value in game.items() if key not in self._dropped}

    def _totals(self, n_deals: int) -> Mapping[str, float]:
        """Times and the solver's positions are not stored by deal, so each deal gets the mean."""
        solver = self._solver.summary["solver"]
        totals = Counter({"solver nodes": solver["mean_nodes"] * n_deals})
        totals["solver seconds"] = solver["seconds"] * n_deals / solver["games"]
        for name, entry in self._entries.items():
            totals[f"seconds of {name}"] = entry.result["seconds"] * n_deals / len(entry.games)
        return totals
