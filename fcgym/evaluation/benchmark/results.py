"""A benchmark's folder: its score beside the baselines, from games that are replayed."""

import dataclasses
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from fcgym.evaluation.benchmark import scores
from fcgym.evaluation.benchmark.baselines import KIND, baselines_of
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
from fcgym.evaluation.games.checking import check_agreement
from fcgym.evaluation.games.results import Evaluation
from fcgym.evaluation.games.settings import DEFAULT_AGENT_NODES, EvaluationSettings
from fcgym.evaluation.records import AgentRecord
from fcgym.evaluation.results import page
from fcgym.evaluation.results.base import Results
from fcgym.evaluation.results.seeds import group_seeds
from fcgym.evaluation.results.tables import (
    Curves,
    Summary,
    Table,
    count,
    interval,
    lead_sentence,
    percent,
    points,
    table_of,
)
from fcgym.extras import require
from fcgym.jobs.formats import read_stamped
from fcgym.jobs.storage import StorageError, write_atomically

BENCHMARK = "benchmark.json"
RESULTS, TRAINING_RESULTS = "results", "results-on-training-deals"
AGENT = "agent"
"""Its name in each folder of results."""
_YOURS = "yours"


def seed_folder(folder: Path, task: str, seed: int) -> Path:
    return folder / task / f"seed-{seed}"


def protocol(track: Track, task: str, results: str = RESULTS) -> EvaluationSettings:
    deals = scored_deals(task)
    if results == TRAINING_RESULTS:
        deals = first_training_deals(task, track.n_deals or 0)
    max_nodes = track.max_nodes or DEFAULT_AGENT_NODES
    return EvaluationSettings.of(
        ENV_IDS[task], deals=str(deals), max_nodes=max_nodes, explain=False
    )


def conduct_in(evaluation: Evaluation) -> Conduct:
    record = EvaluationSettings.of_summary(evaluation.summary).agents[AGENT]
    return Conduct(record, evaluation.summary["agents"][AGENT]["mean_nodes"] is None)


def summarise_benchmark(folder: Path, settings: Summary) -> dict[str, Any]:
    """Replay each seed's games, and check that it keeps to the track."""
    track = TRACKS[settings["track"]]
    tasks, notes = {}, []
    for task in settings["tasks"]:
        tasks[task], records = _task_result(folder, track, task, settings["seeds"])
        tasks[task]["config"] = settings["configs"].get(task)
        _, left_out = group_seeds(records, {task: list(records)})
        if left_out:
            raise ValueError(left_out[0])
        if facts := dict.fromkeys(f for each in records.values() for f in unchecked(track, each)):
            notes.append(f"Declared, and not checked: {', '.join(facts)}.")
    if settings["tasks"] != track.tasks:
        notes.append(f"The score is over {', '.join(tasks)} alone, so it is not the benchmark's.")
    if settings["seeds"] == 1:
        notes.append("With one seed, its intervals cover only the deals.")

    wins = scores.wins_in(tasks)
    baselines = {}
    for name, baseline in baselines_of(track.name).items():
        if shared := [task for task in tasks if task in baseline["tasks"]]:
            theirs = scores.wins_in({task: baseline["tasks"][task] for task in shared})
            baselines[name] = {
                **scores.score(theirs),
                **scores.difference({task: wins[task] for task in shared}, theirs),
                "tasks": {task: baseline["tasks"][task] for task in shared},
            }
    summary = {"track": track.name, **scores.score(wins), "tasks": tasks, "baselines": baselines}
    return summary | {"settings": dict(settings), "notes": list(dict.fromkeys(notes))}


def _task_result(
    folder: Path, track: Track, task: str, n_seeds: int
) -> tuple[dict[str, Any], dict[str, AgentRecord]]:
    seeds, records, on_training_deals = [], {}, []
    for seed in range(n_seeds):
        own = seed_folder(folder, task, seed)
        evaluation = _checked_results(own / RESULTS, protocol(track, task))
        conduct = conduct_in(evaluation)
        check_fit(track, task, str(own), conduct)
        record = records[str(own)] = conduct.record
        curve = [[point["steps"], point["win_rate"]] for point in record.about.get("curve", ())]
        seeds.append(
            {
                "win_rate": evaluation.summary["agents"][AGENT]["win_rate"],
                "won": scores.packed(np.array([game["won"] for game in evaluation.games()])),
                "checksum": record.checksum,
                "steps": record.training and record.training.steps,
                "curve": curve,
            }
        )
        if track.n_deals:
            trained = _checked_results(
                own / TRAINING_RESULTS, protocol(track, task, TRAINING_RESULTS)
            )
            on_training_deals.append(trained.summary["agents"][AGENT]["win_rate"])
    result = scores.task_rate(scores.wins_in({task: {"seeds": seeds}})[task]) | {"seeds": seeds}
    if on_training_deals:
        result["training_win_rate"] = float(np.mean(on_training_deals))
    return result, records


def _checked_results(folder: Path, wanted: EvaluationSettings) -> Evaluation:
    evaluation = Evaluation.load(folder)
    settings = EvaluationSettings.of_summary(evaluation.summary)
    for name in ("env_id", "rules", "deals", "max_nodes"):
        if getattr(settings, name) != getattr(wanted, name):
            raise StorageError(f"{folder} is not of the benchmark: it has another {name}")
    return evaluation


@dataclasses.dataclass(frozen=True)
class BenchmarkResult(Results):
    """What `benchmark` returns. It prints as a table, beside the baselines of its track."""

    summary: dict[str, Any]
    """The content of benchmark.json."""
    folder: Path

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = read_stamped(folder / BENCHMARK, KIND, "settings", "track", "score", "tasks")
        counted = summarise_benchmark(folder, stored["settings"])
        own = {key: stored[key] for key in ("track", "score", "tasks")}
        check_agreement(folder, own, counted, BENCHMARK)
        return cls(counted, folder)

    def write_report(self, path: Path | str) -> None:
        require("viz", "a report")
        self._write_page(path, "The fcgym benchmark", page.figures(self._charts("png", None)))

    def export(
        self,
        folder: Path | str,
        formats: Sequence[str] = ("csv", "tex", "pdf"),
        curves: Curves | None = None,
    ) -> list[Path]:
        """Also scores.npz, with an array (seeds, tasks) for each row, as rliable takes them."""
        written = super().export(folder, formats)
        arrays: dict[str, Any] = {
            name: scores.by_seed(scores.wins_in(row["tasks"]))
            for name, row in self._full_rows().items()
        }
        file = io.BytesIO()
        np.savez(file, **arrays)
        write_atomically(Path(folder, "scores.npz"), file.getvalue())
        return [*written, Path(folder, "scores.npz")]

    def _rows(self) -> dict[str, Summary]:
        return {_YOURS: self.summary, **self.summary["baselines"]}

    def _full_rows(self) -> dict[str, Summary]:
        tasks = self.summary["tasks"].keys()
        return {name: row for name, row in self._rows().items() if row["tasks"].keys() == tasks}

    def _headline(self) -> str:
        rivals = {name: row for name, row in self._full_rows().items() if name != _YOURS}
        sentence = f"The score is {percent(self.summary['score'])} ({interval(self.summary)})."
        if not rivals:
            return sentence
        name = max(rivals, key=lambda rival: rivals[rival]["score"])
        gap, (low, high) = rivals[name]["difference"], rivals[name]["difference_interval"]
        lead = {"first": "It", "second": name, "difference": gap, "interval": [low, high]}
        if gap < 0:
            lead = {"first": name, "second": "it", "difference": -gap, "interval": [-high, -low]}
        return f"{sentence} {lead_sentence(lead)}"

    def _tables(self) -> Sequence[Table]:
        full = self._full_rows()
        ranked = sorted(
            self._rows().items(), key=lambda item: (item[0] not in full, -item[1]["score"])
        )
        overview, by_task = [], []
        for name, row in ranked:
            cells: dict[str, str] = {"agent": name}
            cells["score"] = percent(row["score"] if name in full else None)
            cells["95% interval"] = interval(row if name in full else {})
            cells |= {task: percent(result["win_rate"]) for task, result in row["tasks"].items()}
            if name != _YOURS:
                cells["yours is ahead by"] = points(row["difference"])
                cells["its 95% interval"] = interval(
                    {"interval": row["difference_interval"]}, points
                )
            overview.append(cells)
            by_task += [_task_row(name, task, result) for task, result in row["tasks"].items()]
        return [
            table_of("benchmark", f"The track {self.summary['track']}", overview),
            table_of("tasks", "Each task", by_task),
        ]

    def _charts(self, kind: str, curves: Curves | None) -> Iterable[tuple[str, str, bytes]]:
        from fcgym.evaluation.results.charts import seed_curves

        for task in self.summary["tasks"]:
            rows = {
                name: row["tasks"][task]
                for name, row in self._rows().items()
                if task in row["tasks"]
            }
            own = {name: [seed["curve"] for seed in row["seeds"]] for name, row in rows.items()}
            title = f"Learning curves for {task}, on validation deals of {ENV_IDS[task]}"
            if image := seed_curves(own, title, kind):
                yield f"learning-{task}", title, image


def _task_row(name: str, task: str, result: Mapping[str, Any]) -> dict[str, str]:
    return {
        "agent": name,
        "task": task,
        "win rate": percent(result["win_rate"]),
        "95% interval": interval(result),
        "seeds": count(len(result["seeds"])),
        "on its training deals": percent(result.get("training_win_rate")),
    }
