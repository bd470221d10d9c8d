"""A benchmark's folder. Its score comes from games that are replayed."""

from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct

from fcgym.evaluation.agent import AgentRecord
from fcgym.evaluation.benchmark.entries import (
    Entry,
    Seed,
    TaskResult,
    baselines_of,
    scores_of,
    seeds_of,
)
from fcgym.evaluation.benchmark.tracks import (
    ENV_IDS,
    TRACKS,
    Conduct,
    Track,
    check_fit,
    first_training_deals,
    scored_deals,
    unchecked,
)
from fcgym.evaluation.games.results import Evaluation
from fcgym.evaluation.games.settings import Settings
from fcgym.evaluation.results.seeds import why_no_seed
from fcgym.evaluation.results.statistics import Interval
from fcgym.jobs.storage import StorageError

BENCHMARK = "benchmark.json"
RESULTS, TRAINING_RESULTS = "results", "results-on-training-deals"
AGENT = "agent"
"""Its name in each folder of results."""
YOURS = "yours"


class Terms(Struct):
    track: str
    tasks: list[str]
    seeds: int
    configs: dict[str, Any]
    command: str = "benchmark"


class Baseline(Entry, kw_only=True):
    difference: float
    difference_interval: Interval


class BenchmarkSummary(Entry, kw_only=True):
    baselines: dict[str, Baseline]
    settings: Terms
    notes: list[str]


def seed_folder(folder: Path, task: str, seed: int) -> Path:
    return folder / task / f"seed-{seed}"


def protocol(track: Track, task: str, results: str = RESULTS) -> Settings:
    deals = scored_deals(task)
    if results == TRAINING_RESULTS:
        deals = first_training_deals(task, track.n_deals or 0)
    return Settings.of(ENV_IDS[task], deals=str(deals), max_nodes=track.max_nodes, explain=False)


def conduct_in(evaluation: Evaluation) -> Conduct:
    agent = evaluation._figures.agents[AGENT]
    return Conduct(agent.record, looked_ahead=agent.mean_nodes is None)


def summarise(folder: Path, terms: Terms) -> BenchmarkSummary:
    """Replay each seed's games, and check that it keeps to the track."""
    track = TRACKS[terms.track]
    tasks, notes = {}, []
    for task in terms.tasks:
        tasks[task], records = _task_result(folder, terms, task)
        if facts := dict.fromkeys(fact for each in records for fact in unchecked(track, each)):
            notes.append(f"Declared, and not checked: {', '.join(facts)}.")
    if terms.tasks != track.tasks:
        notes.append(f"The score is over {', '.join(tasks)} alone, so it is not the benchmark's.")
    if terms.seeds == 1:
        notes.append("With one seed, its intervals cover only the deals.")

    own = {task: result.seeds for task, result in tasks.items()}
    baselines = {}
    for name, baseline in baselines_of(track.name).items():
        if shared := {task: baseline.tasks[task] for task in tasks if task in baseline.tasks}:
            scores = scores_of({YOURS: own, name: seeds_of(baseline)}, list(shared))
            ahead, (score, interval) = scores.difference(YOURS, name), scores.estimate(name)
            baselines[name] = Baseline(
                track=track.name,
                score=score,
                interval=interval,
                tasks=shared,
                difference=ahead.difference,
                difference_interval=ahead.interval,
            )
    score, interval = scores_of({YOURS: own}, terms.tasks).estimate(YOURS)
    return BenchmarkSummary(
        track=track.name,
        score=score,
        interval=interval,
        tasks=tasks,
        baselines=baselines,
        settings=terms,
        notes=list(dict.fromkeys(notes)),
    )


def _task_result(folder: Path, terms: Terms, task: str) -> tuple[TaskResult, list[AgentRecord]]:
    track = TRACKS[terms.track]
    seeds, on_training_deals = [], []
    records: dict[str, AgentRecord] = {}
    for seed in range(terms.seeds):
        own = seed_folder(folder, task, seed)
        evaluation = _checked_results(own / RESULTS, protocol(track, task))
        record, _ = conduct = conduct_in(evaluation)
        check_fit(track, task, str(own), conduct)
        if reason := why_no_seed(record, records):
            raise ValueError(f"{own} does not count as a seed: {reason}")
        records[str(own)] = record
        won = np.array([game.won for game in evaluation._lines()])
        steps = record.training.steps if record.training else None
        curve = [(point.steps, point.win_rate) for point in record.curve]
        seeds.append(
            Seed(float(won.mean()), np.packbits(won).tobytes(), record.checksum, steps, curve)
        )
        if track.n_deals:
            trained = _checked_results(
                own / TRAINING_RESULTS, protocol(track, task, TRAINING_RESULTS)
            )
            on_training_deals += [game.won for game in trained._lines()]
    win_rate = scores_of({YOURS: {task: seeds}}, [task]).estimate(YOURS)
    on_training = float(np.mean(on_training_deals)) if on_training_deals else None
    return TaskResult(*win_rate, seeds, terms.configs.get(task), on_training), list(
        records.values()
    )


def _checked_results(folder: Path, wanted: Settings) -> Evaluation:
    evaluation = Evaluation.load(folder)
    for name in ("env_id", "rules", "deals", "max_nodes"):
        if getattr(evaluation._figures.settings, name) != getattr(wanted, name):
            raise StorageError(f"{folder} is not of the benchmark: it has another {name}")
    return evaluation
