"""The layout of a benchmark's folder, and how an entry is scored from its replayed games."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct

from fcgym.evaluation.agent import AgentRecord, Training
from fcgym.evaluation.benchmark import tasks
from fcgym.evaluation.benchmark.entries import Entry, RunResult
from fcgym.evaluation.benchmark.tracks import TRACKS, Track, steps_of
from fcgym.evaluation.curves import Validation
from fcgym.evaluation.games.notes import CHOSE_ITS_WEIGHTS
from fcgym.evaluation.games.results import Evaluation
from fcgym.evaluation.games.settings import Settings
from fcgym.evaluation.results.by_agent import checksum_of
from fcgym.evaluation.results.seeds import Candidate
from fcgym.jobs.secrets import hide_secrets
from fcgym.jobs.storage import StorageError

BENCHMARK = "benchmark.json"
RESULTS = "results"
VALIDATION_RESULTS, TRAINING_RESULTS = "results-on-validation-deals", "results-on-training-deals"
AGENT = "agent"
"""The agent's name in each folder of results."""
_MIN_COUNTED = 0.9
"""Counting this share of the declared steps confirms them, as a reset is a step but no move."""


class Submission(Struct):
    """What was entered: a function, a config for each task, or else trained agents."""

    command: str
    track: str
    tasks: list[str]
    seeds: int
    configs: dict[str, Any] = {}
    split: str = "test"
    function: str | None = None
    keywords: dict[str, Any] = {}
    config_keys: dict[str, list[str]] = {}
    """For each task, the config keys that the user set."""
    edits: list[str] = []
    """The modules and settings that were changed between runs."""

    def __post_init__(self) -> None:
        self.keywords = hide_secrets(self.keywords)

    @property
    def trains(self) -> bool:
        return bool(self.configs or self.function)

    @property
    def scored_results(self) -> str:
        """The folder of results that gives a run its score. It is written last."""
        return RESULTS if self.split == "test" else VALIDATION_RESULTS


def seed_folder(folder: Path, task: str, seed: int) -> Path:
    return folder / task / f"seed-{seed}"


def scoring_of(submission: Submission, task: str) -> dict[str, Settings]:
    """The settings for each of a run's folders of results, in the order that they are made."""
    track = TRACKS[submission.track]
    deals = {VALIDATION_RESULTS: tasks.deals_of(task, "validation")}
    if track.n_deals:
        deals = {TRAINING_RESULTS: tasks.first_deals(task, "train", track.n_deals)} | deals
    if submission.split == "test":
        deals[RESULTS] = tasks.deals_of(task, "test")
    options: dict[str, Any] = {"max_nodes": track.max_nodes, "explain": False}
    return {n: Settings.of(tasks.ENV_IDS[task], deals=str(d), **options) for n, d in deals.items()}


def validation_on(track: Track, task: str) -> Validation:
    """What the points of a task's learning curve are validated on."""
    return Validation(tasks.ENV_IDS[task], tasks.validation_deals(task), max_nodes=track.max_nodes)


def read_run(
    folder: Path, submission: Submission, task: str, seed: int
) -> tuple[RunResult, Candidate]:
    """A finished run's result, and the agent that played."""
    own, scoring = seed_folder(folder, task, seed), scoring_of(submission, task)
    scored = submission.scored_results
    names = [name for name in scoring if name == scored or (own / name).exists()]
    results = {name: _checked_results(own / name, scoring[name]) for name in names}
    won = {name: np.array([game.won for game in results[name]._lines()]) for name in names}
    agent = results[scored]._summary.agents[AGENT]
    record, training = agent.record, agent.record.training or Training()
    if record.run and record.run.split()[-2:] != [task, str(seed)]:
        raise StorageError(f"{own} is of another task or seed: move it away")
    validation = record.curve[-1].validation if record.curve else None
    moves = (training.moves or 0) if submission.trains else 0
    run = RunResult(
        win_rate=float(won[scored].mean()),
        won=np.packbits(won[scored]).tobytes(),
        checksum=record.checksum,
        steps=steps_of(training),
        curve=[(p.steps, p.win_rate) for p in record.curve if p.validation == validation],
        curve_on=validation,
        is_counted=training.steps is not None and moves >= _MIN_COUNTED * (training.steps or 1),
        is_lower_bound=training.steps is None and moves > 0,
        seconds=training.cpu_seconds,
        remarks=[remark for remark in agent.remarks if remark != CHOSE_ITS_WEIGHTS],
    )
    if run.seconds is None and training.seconds is not None:
        run.seconds = training.seconds
        run.remarks.append("its minutes are wall-clock time")
    if submission.edits:
        run.remarks.append(f"edited between runs: {', '.join(submission.edits)}")
    if VALIDATION_RESULTS in won:
        run.won_in_validation = np.packbits(won[VALIDATION_RESULTS]).tobytes()
    if TRAINING_RESULTS in won:
        run.training_win_rate = float(won[TRAINING_RESULTS].mean())
    return run, Candidate(record, checksum_of(game.moves for game in results[scored]._lines()))


def _checked_results(folder: Path, wanted: Settings) -> Evaluation:
    evaluation = Evaluation.load(folder)
    for name in ("env_id", "rules", "deals", "max_nodes"):
        if getattr(evaluation._summary.settings, name) != getattr(wanted, name):
            raise StorageError(f"{folder} is not of the benchmark: it has another {name}")
    return evaluation


def read_entry(folder: Path, submission: Submission) -> tuple[Entry, list[str]]:
    """Read an entry from its runs' folders, and return it with notes for the reader."""
    seeds, records = {}, []
    for task in submission.tasks:
        read = [read_run(folder, submission, task, seed) for seed in range(submission.seeds)]
        seeds[task] = [run for run, _ in read]
        records += [agent.record for _, agent in read]
        if remark := _remark_on_copies([agent.play for _, agent in read]):
            for run in seeds[task]:
                run.remarks.append(remark)
    entry, notes = Entry.of(submission.track, submission.split, seeds, submission.configs), []
    if facts := list(_unchecked(submission, entry, records)):
        notes.append(f"Declared, and not checked: {', '.join(facts)}.")
    if submission.seeds == 1:
        notes.append("With one seed, its intervals cover only the deals.")
    return entry, notes


def _remark_on_copies(plays: Sequence[int]) -> str | None:
    """A remark if some seeds play alike. If all do, their mean and interval are those of one seed.

    If only some do, all stay in the mean, since those are usually seeds that learned nothing.
    """
    alike = [str(seed) for seed, play in enumerate(plays) if plays.count(play) > 1]
    if alike and len(set(plays)) == 1:
        return "its seeds play alike, and count as one"
    return f"seeds {', '.join(alike)} each play just as another does" if alike else None


def _unchecked(
    submission: Submission, entry: Entry, records: Sequence[AgentRecord]
) -> Iterator[str]:
    """The track's requirements that the harness could not verify."""
    track = TRACKS[submission.track]
    if not track.steps:
        return
    is_seen = all(run.is_counted for run in entry.runs)
    if not is_seen:
        yield "its steps"
    if not submission.configs:
        yield "that it began with random weights"
    if not (is_seen or track.solver):
        yield "that it did not ask the solver"
    if not submission.configs:
        yield "that it had no teacher"
    has_deals = all(record.training and record.training.deals for record in records)
    if track.n_deals and not (submission.trains and has_deals):
        yield "its deals"
