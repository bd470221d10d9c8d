"""A benchmark's folder. Its score comes from games that are replayed."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from fcgym.evaluation.agent import AgentRecord, Training, describe_validation
from fcgym.evaluation.benchmark import tasks
from fcgym.evaluation.benchmark.entries import Entry, Seed
from fcgym.evaluation.benchmark.tracks import TRACKS, Track, steps_of
from fcgym.evaluation.games.notes import CHOSE_ITS_WEIGHTS
from fcgym.evaluation.games.results import Evaluation
from fcgym.evaluation.games.settings import Settings
from fcgym.evaluation.results.by_agent import checksum_of
from fcgym.evaluation.results.seeds import Candidate, why_no_seed
from fcgym.jobs.storage import StorageError

BENCHMARK = "benchmark.json"
RESULTS = "results"
VALIDATION_RESULTS, TRAINING_RESULTS = "results-on-validation-deals", "results-on-training-deals"
AGENT = "agent"
"""Its name in each folder of results."""
_MOST_STEPS = 0.9
"""A count of this share of the declared steps confirms them. A reset is a step, and no move."""


class Terms(Struct):
    """What was entered."""

    command: str
    track: str
    tasks: list[str]
    seeds: int
    configs: dict[str, Any]
    split: str = "test"
    function: str | None = None
    keywords: dict[str, Any] = {}

    @property
    def trains(self) -> bool:
        return bool(self.configs or self.function)


def seed_folder(folder: Path, task: str, seed: int) -> Path:
    return folder / task / f"seed-{seed}"


def scoring_of(terms: Terms, task: str) -> dict[str, Settings]:
    """For each folder of results that a run gets. The last is the one that is scored."""
    track = TRACKS[terms.track]
    deals = {VALIDATION_RESULTS: tasks.deals_of(task, "validation")}
    if track.n_deals:
        deals = {TRAINING_RESULTS: tasks.first_deals(task, "train", track.n_deals)} | deals
    if terms.split == "test":
        deals[RESULTS] = tasks.deals_of(task, "test")
    options: dict[str, Any] = {"max_nodes": track.max_nodes, "explain": False}
    return {n: Settings.of(tasks.ENV_IDS[task], deals=str(d), **options) for n, d in deals.items()}


def curve_on(track: Track, task: str) -> str:
    """What the points of a task's learning curve are validated on."""
    deals = tasks.validation_deals(task)
    return describe_validation(tasks.ENV_IDS[task], deals, max_nodes=track.max_nodes)


class Scored(NamedTuple):
    """A finished run."""

    seed: Seed
    record: AgentRecord
    play: int
    looked_ahead: bool


def read_run(folder: Path, terms: Terms, task: str, seed: int) -> Scored:
    own, scoring = seed_folder(folder, task, seed), scoring_of(terms, task)
    *others, scored = scoring
    names = [*(name for name in others if (own / name).exists()), scored]
    results = {name: _checked_results(own / name, scoring[name]) for name in names}
    won = {name: np.array([game.won for game in results[name]._lines()]) for name in names}
    agent = results[scored]._figures.agents[AGENT]
    record, training = agent.record, agent.record.training or Training()
    validation = record.curve[-1].validation if record.curve else None
    steps = steps_of(training)
    run = Seed(
        win_rate=float(won[scored].mean()),
        won=np.packbits(won[scored]).tobytes(),
        checksum=record.checksum,
        steps=steps,
        curve=[(p.steps, p.win_rate) for p in record.curve if p.validation == validation],
        curve_on=validation,
        is_counted=terms.trains and (training.moves or 0) >= _MOST_STEPS * (steps or 1),
        seconds=training.seconds,
        remarks=[remark for remark in agent.remarks if remark != CHOSE_ITS_WEIGHTS],
    )
    if VALIDATION_RESULTS in won:
        run.won_in_validation = np.packbits(won[VALIDATION_RESULTS]).tobytes()
    if TRAINING_RESULTS in won:
        run.training_win_rate = float(won[TRAINING_RESULTS].mean())
    play = checksum_of(game.moves for game in results[scored]._lines())
    return Scored(run, record, play, agent.mean_nodes is None)


def _checked_results(folder: Path, wanted: Settings) -> Evaluation:
    evaluation = Evaluation.load(folder)
    for name in ("env_id", "rules", "deals", "max_nodes"):
        if getattr(evaluation._figures.settings, name) != getattr(wanted, name):
            raise StorageError(f"{folder} is not of the benchmark: it has another {name}")
    return evaluation


Runs = Mapping[tuple[str, int], Scored]
"""By task and seed."""


def copies_among(runs: Runs) -> Iterator[str]:
    counted: dict[str, dict[str, Candidate]] = {task: {} for task, _ in runs}
    for (task, seed), run in sorted(runs.items()):
        candidate = Candidate(run.record, run.play)
        if reason := why_no_seed(candidate, counted[task]):
            yield f"On {task}, seed {seed} is no seed of its own: {reason}."
        counted[task][f"seed {seed}"] = candidate


def entry_of(terms: Terms, runs: Runs) -> tuple[Entry, list[str]]:
    """Also what a reader must know of it."""
    track, notes = TRACKS[terms.track], list(copies_among(runs))
    if facts := list(_unchecked(track, terms, runs)):
        notes.append(f"Declared, and not checked: {', '.join(facts)}.")
    if terms.seeds == 1:
        notes.append("With one seed, its intervals cover only the deals.")
    seeds = {task: [runs[task, n].seed for n in range(terms.seeds)] for task in terms.tasks}
    return Entry.of(terms.track, terms.split, seeds, terms.configs), notes


def _unchecked(track: Track, terms: Terms, runs: Runs) -> Iterator[str]:
    """What the track asks, and we did not see for ourselves."""
    if not track.steps:
        return
    is_seen = all(run.seed.is_counted for run in runs.values())
    if not is_seen:
        yield "its steps"
    if not terms.trains:
        yield "that it began with random weights"
    if not (is_seen or track.solver):
        yield "that it did not ask the solver"
    has_deals = all(run.record.training and run.record.training.deals for run in runs.values())
    if track.n_deals and not (terms.trains and has_deals):
        yield "its deals"
