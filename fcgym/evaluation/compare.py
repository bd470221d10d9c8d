"""Joins folders of results into what one evaluation of all their agents would have given."""

import dataclasses
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from fcgym.evaluation.benchmark.results import BENCHMARK, BenchmarkResult
from fcgym.evaluation.games.checking import checked_summary, read_summary, stored_games
from fcgym.evaluation.games.game import GAMES, GameRecord, JsonLines
from fcgym.evaluation.games.migrations import notes_to_carry
from fcgym.evaluation.games.results import Evaluation
from fcgym.evaluation.games.settings import ANALYSES, CHOSEN_RULES, EvaluationSettings
from fcgym.evaluation.games.summary import summarise
from fcgym.evaluation.puzzles.results import ANSWERS, compare_puzzles
from fcgym.evaluation.results.naming import Entry, Folder, name_entries
from fcgym.evaluation.results.seeds import group_seeds, seeds_in
from fcgym.game.deals import Deals
from fcgym.jobs.journal import write_finished_job
from fcgym.jobs.spool import Spool
from fcgym.jobs.storage import differences_between, refuse_used_folder

_FIELDS_OF = {
    "explain": ("mistake", "decisions_until_fatal"),
    "optimal": ("optimal_moves", "single_card_moves"),
    "difficulty": ("fewest_cells", "won_with_cells"),
}
"""Those that an analysis adds to a game."""


def compare(folders: Sequence[Path | str], *, out: Path | str | None = None) -> Any:
    """Check folders of results by replaying their games, and compare all their agents.

    It needs no weights. Agents of one name and one recipe become the seeds of a method, and others
    of one name are told apart by their folders. The summary's `notes` say what was left out.

    Args:
        folders: one or more, all of games, all of puzzles, or one benchmark. `"NAME=FOLDER"`
            declares a folder of games to be a seed of the method NAME.
        out: a folder for the joint results.

    Returns:
        An `Evaluation`. For puzzles or a benchmark, results that print and export as it does.

    Raises:
        StorageError: if a game does not replay, or a summary disagrees with its games.
        ValueError: if the rules or the budgets differ, or no deal is in all.
    """
    if isinstance(folders, str | Path) or not len(folders):
        raise ValueError("compare takes a list of one or more folders")
    named = [split_name(str(folder)) for folder in folders]
    paths = [Path(path) for _, path in named]
    joint = None if out is None else Path(out)
    refuse_used_folder(joint)
    if any((path / BENCHMARK).exists() for path in paths):
        if len(paths) > 1 or joint:
            raise ValueError("a benchmark is checked alone and with no --out: it has its baselines")
        return BenchmarkResult.load(paths[0])
    if any((path / ANSWERS).exists() for path in paths):
        return compare_puzzles(paths, joint)
    return _compare_games([(name, Path(path)) for name, path in named], joint)


def split_name(text: str, exists: Callable[[str], bool] = os.path.exists) -> tuple[str | None, str]:
    """NAME=PATH. Both may hold an =, as in λ=0.6=runs/lambda=0.6."""
    cuts = [(text[:i], text[i + 1 :]) for i in range(1, len(text) - 1) if text[i] == "="]
    if exists(text) or not cuts:
        return None, text
    return next((cut for cut in cuts if exists(cut[1])), cuts[-1])


def _compare_games(folders: Sequence[tuple[str | None, Path]], out: Path | None) -> Evaluation:
    """Each folder comes with the name of the method that it is declared a seed of, if any."""
    summaries = {path: read_summary(path) for _, path in folders}
    _check_same_rules(summaries)
    read = [_read(path, label, summaries[path]) for label, path in dict.fromkeys(folders)]
    deals = [deal for deal in read[0].any_games if all(deal in each.any_games for each in read)]
    if not deals:
        raise ValueError("these folders have no deal in common")

    entries, declared, notes = name_entries(read, deals)
    settings = _joint_settings(read, deals, entries)
    solver = next(folder for folder in read if folder.settings.short == settings.short)
    games = list(_joint_games(entries, solver, deals, settings))
    totals = _totals(entries, solver, len(deals))
    seeds, seed_notes = group_seeds(settings.agents, declared)
    notes += [*seed_notes, *_notes(read, deals)]
    summary = summarise(settings, games, totals, seeds, notes)
    if out is None:
        return Evaluation(summary, None, Spool().add(JsonLines(games)))
    write_finished_job(out, GAMES, JsonLines(games), len(deals), totals, "evaluation", summary)
    return Evaluation(summary, out)


def _check_same_rules(summaries: Mapping[Path, Any]) -> None:
    def shared(summary: Mapping[str, Any]) -> dict[str, Any]:
        return {key: summary["settings"][key] for key in ("env_id", *CHOSEN_RULES, "max_nodes")}

    (first_path, first), *others = summaries.items()
    for path, summary in others:
        if differences := "; ".join(differences_between(shared(first), shared(summary))):
            raise ValueError(f"{path} has other rules or budgets than {first_path}: {differences}")


def _read(path: Path, label: str | None, stored: Mapping[str, Any]) -> Folder:
    summary = checked_summary(path, stored)
    settings = EvaluationSettings.of_summary(summary)
    games: dict[str, dict[int, GameRecord]] = {name: {} for name in settings.agents}
    spool = Spool()
    for game in stored_games(path, settings):
        if game.transcript is not None:
            game.transcript = spool.add_values(game.transcript)
        games[game.agent][game.deal] = game
    return Folder(path, label, summary, settings, seeds_in(summary), games)


def _joint_settings(
    folders: list[Folder], deals: list[int], entries: Mapping[str, Entry]
) -> EvaluationSettings:
    first = folders[0].settings
    has_all = len(deals) == len(folders[0].any_games)
    masks = {name: value for name, value in first.task.options.items() if name == "mask_repeats"}
    agents = {name: dataclasses.replace(entry.record, **masks) for name, entry in entries.items()}
    promptings = (record.prompting for record in agents.values() if record.prompting)
    return first.replace(
        command="compare",
        deals=first.deals if has_all else str(Deals.parse(deals)),
        prompting=next(promptings, first.prompting),
        **{name: all(getattr(each.settings, name) for each in folders) for name in ANALYSES},
        explain_nodes=min(folder.settings.explain_nodes for folder in folders),
        agents=agents,
        remarks={},
    )


def _joint_games(
    entries: Mapping[str, Entry], solver: Folder, deals: list[int], settings: EvaluationSettings
) -> Iterator[GameRecord]:
    dropped: dict[str, Any] = {
        field: None
        for analysis, fields in _FIELDS_OF.items()
        for field in fields
        if not getattr(settings, analysis)
    }
    for deal in deals:
        facts = solver.any_games[deal]
        for name, entry in entries.items():
            yield dataclasses.replace(
                entry.games[deal],
                agent=name,
                solver_verdict=facts.solver_verdict,
                solver_length=facts.solver_length,
                **dropped,
            )


def _totals(entries: Mapping[str, Entry], solver: Folder, n_deals: int) -> dict[str, float]:
    """Times and the solver's positions are not stored by deal, so each deal gets the mean."""
    figures = solver.summary["solver"]
    totals = {
        "solver nodes": figures["mean_nodes"] * n_deals,
        "solver seconds": figures["seconds"] * n_deals / figures["games"],
    }
    for name, entry in entries.items():
        seconds = entry.folder.summary["agents"][entry.name]["seconds"]
        totals[f"seconds of {name}"] = seconds * n_deals / len(entry.games)
    return totals


def _notes(folders: list[Folder], deals: list[int]) -> Iterator[str]:
    if any(len(folder.any_games) > len(deals) for folder in folders):
        sizes = ", ".join(f"{len(folder.any_games):,} in {folder.path}" for folder in folders)
        yield f"Only the {len(deals):,} deals in common are compared, of {sizes}."
    for name in ANALYSES:
        if len({getattr(folder.settings, name) for folder in folders}) > 1:
            yield f"Not all folders were made with `{name}`, so it is left out."
    for folder in folders:
        yield from (f"{folder.path}: {note}" for note in notes_to_carry(folder.summary["notes"]))
