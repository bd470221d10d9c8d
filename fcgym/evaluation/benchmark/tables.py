"""The tables of the benchmark. They say what each entry was, beside what it won."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from fcgym.evaluation.benchmark.entries import Entry
from fcgym.evaluation.benchmark.tracks import TRACKS
from fcgym.evaluation.results.scores import Difference
from fcgym.evaluation.results.tables import (
    Table,
    count,
    difference_cells,
    interval,
    number,
    percent,
    table_of,
)

_Rows = Mapping[str, Entry]
_MOST_OF_THE_BUDGET = 0.9


def overview(title: str, rows: _Rows, tasks: Sequence[str], entries: Collection[str]) -> Table:
    """The best first. Only a row that has all the tasks has a score."""
    lines = []
    for name, row in sorted(rows.items(), key=lambda row: (-len(row[1].tasks), -row[1].score)):
        is_whole = len(row.tasks) == len(tasks)
        steps = max((run.steps for run in row.runs if run.steps is not None), default=None)
        seconds = [run.seconds for run in row.runs if run.seconds is not None]
        how = "counted" if all(run.is_counted for run in row.runs) else "declared"
        remarks = [] if name in entries else ["baseline"]
        line = {
            "agent": name,
            "score": percent(row.score if is_whole else None),
            "95% interval": interval(row.interval if is_whole else None),
            **{t: percent(row.tasks[t].win_rate if t in row.tasks else None) for t in tasks},
            "seeds": count(len(row.runs) // len(row.tasks)),
            "steps": count(steps),
            "which are": "-" if steps is None else how,
            "minutes a run": number(float(np.mean(seconds)) / 60 if seconds else None),
            "remarks": "; ".join([*remarks, *_remarks(row, steps)]),
        }
        lines.append(line)
    return table_of("benchmark", title, lines)


def _remarks(row: Entry, steps: int | None) -> Iterator[str]:
    budget = TRACKS[row.track].steps
    if budget and steps is not None and steps < _MOST_OF_THE_BUDGET * budget:
        yield f"used {steps / budget:.0%} of its budget"
    for remark in dict.fromkeys(remark for run in row.runs for remark in run.remarks):
        tasks = [
            task for task, seeds in row.seeds.items() if any(remark in s.remarks for s in seeds)
        ]
        yield remark if len(tasks) == len(row.tasks) else f"{', '.join(tasks)}: {remark}"


def differences(pairs: Sequence[Difference], rows: _Rows, tasks: Sequence[str]) -> Table:
    lines = []
    for pair in pairs:
        own = rows[pair.second].tasks
        where = "" if len(own) == len(tasks) else f", on {', '.join(own)}"
        lines.append({"agents": f"{pair.first} - {pair.second}{where}", **difference_cells(pair)})
    return table_of("pairs", "Differences in score, on the same deals", lines)


def by_task(rows: _Rows) -> Table:
    lines = [
        {
            "agent": name,
            "task": task,
            "win rate": percent(result.win_rate),
            "95% interval": interval(result.interval),
            "on its training deals": percent(result.training_win_rate),
        }
        for name, row in rows.items()
        for task, result in row.tasks.items()
    ]
    return table_of("tasks", "Each task", lines)
