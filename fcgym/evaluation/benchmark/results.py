"""A benchmark's score beside the baselines of its track, as tables and learning curves."""

import functools
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from fcgym.evaluation.benchmark.entries import KIND, Entry, TaskResult
from fcgym.evaluation.benchmark.folder import BENCHMARK, YOURS, BenchmarkSummary, summarise
from fcgym.evaluation.benchmark.tracks import ENV_IDS
from fcgym.evaluation.results.base import Part, Results
from fcgym.evaluation.results.scores import Difference
from fcgym.evaluation.results.tables import (
    Chart,
    Curves,
    Table,
    count,
    interval,
    lead_sentence,
    percent,
    points,
    table_of,
)
from fcgym.extras import require


class BenchmarkResult(Results[BenchmarkSummary]):
    """What `benchmark` returns. It prints as a table, beside the baselines of its track."""

    _KIND, _TYPE, _FILE, _TITLE = KIND, BenchmarkSummary, BENCHMARK, "The fcgym benchmark"

    def _recounted(self) -> tuple[BenchmarkSummary, bool]:
        assert self.folder
        return summarise(self.folder, self._figures.settings), False

    @classmethod
    def joined(cls, parts: Sequence[Part], out: Path | None) -> Self:
        if len(parts) > 1 or out:
            raise ValueError("a benchmark is checked alone and with no --out: it has its baselines")
        return cls.load(parts[0].folder)

    def _rows(self) -> dict[str, Entry]:
        return {YOURS: self._figures, **self._figures.baselines}

    def _full_rows(self) -> dict[str, Entry]:
        tasks = self._figures.tasks.keys()
        return {name: row for name, row in self._rows().items() if row.tasks.keys() == tasks}

    def _arrays(self) -> dict[str, bytes]:
        """An array (seeds, tasks) for each row, as rliable takes them."""
        arrays: dict[str, Any] = {
            name: np.transpose(
                [[seed.win_rate for seed in task.seeds] for task in row.tasks.values()]
            )
            for name, row in self._full_rows().items()
        }
        file = io.BytesIO()
        np.savez(file, **arrays)
        return {"scores.npz": file.getvalue()}

    def _headline(self) -> str:
        summary = self._figures
        rivals = {name: row for name, row in summary.baselines.items() if name in self._full_rows()}
        sentence = f"The score is {percent(summary.score)} ({interval(summary.interval)})."
        if not rivals:
            return sentence
        name = max(rivals, key=lambda rival: rivals[rival].score)
        gap, (low, high) = rivals[name].difference, rivals[name].difference_interval
        lead = Difference("It", name, gap, (low, high))
        if gap < 0:
            lead = Difference(name, "it", -gap, (-high, -low))
        return f"{sentence} {lead_sentence(lead)}"

    def _tables(self) -> Sequence[Table]:
        full = self._full_rows()
        ranked = sorted(
            self._rows().items(), key=lambda item: (item[0] not in full, -item[1].score)
        )
        overview, by_task = [], []
        for name, row in ranked:
            cells: dict[str, str] = {"agent": name}
            cells["score"] = percent(row.score if name in full else None)
            cells["95% interval"] = interval(row.interval if name in full else None)
            cells |= {task: percent(result.win_rate) for task, result in row.tasks.items()}
            if baseline := self._figures.baselines.get(name):
                cells["yours is ahead by"] = points(baseline.difference)
                cells["its 95% interval"] = interval(baseline.difference_interval, points)
            overview.append(cells)
            by_task += [_task_row(name, task, result) for task, result in row.tasks.items()]
        return [
            table_of("benchmark", f"The track {self._figures.track}", overview),
            table_of("tasks", "Each task", by_task),
        ]

    def _charts(self, kind: str, curves: Curves | None) -> Iterable[Chart]:
        require("viz", "a chart")
        from fcgym.evaluation.results.charts import colours_of, draw_learning, drawn

        rows = self._rows()
        for task in self._figures.tasks:
            own = {
                name: [seed.curve for seed in row.tasks[task].seeds]
                for name, row in rows.items()
                if task in row.tasks
            }
            title = f"Learning curves for {task}, on validation deals of {ENV_IDS[task]}"
            draw_on = functools.partial(
                draw_learning, curves=own, colours=colours_of(list(rows)), title=title
            )
            yield from drawn(f"learning-{task}", title, draw_on, kind)


def _task_row(name: str, task: str, result: TaskResult) -> dict[str, str]:
    return {
        "agent": name,
        "task": task,
        "win rate": percent(result.win_rate),
        "95% interval": interval(result.interval),
        "seeds": count(len(result.seeds)),
        "on its training deals": percent(result.training_win_rate),
    }
