"""The tables of the benchmark: each entry's scores, with its seeds, steps and time."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from fcgym.evaluation.benchmark.entries import Entry
from fcgym.evaluation.benchmark.folder import validation_on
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


def overview(title: str, rows: _Rows, tasks: Sequence[str], entries: Collection[str]) -> Table:
    """The main table, best first. Only a row that has all the tasks has a score."""
    lines = []
    for name, row in sorted(rows.items(), key=lambda row: (-len(row[1].tasks), -row[1].score)):
        is_whole = len(row.tasks) == len(tasks)
        seconds = [run.seconds for run in row.runs if run.seconds is not None]
        remarks = [] if name in entries else ["baseline"]
        line = {
            "agent": name,
            "score": percent(row.score if is_whole else None),
            "95% interval": interval(row.interval if is_whole else None),
            **{t: percent(row.tasks[t].win_rate if t in row.tasks else None) for t in tasks},
            "seeds": count(len(row.runs) // len(row.tasks)),
            "steps": count(row.steps),
            "steps are": _how_steps_are_known(row),
            "CPU minutes a run": number(float(np.mean(seconds)) / 60 if seconds else None),
            "remarks": "; ".join([*remarks, *_remarks(row)]),
        }
        lines.append(line)
    return table_of("benchmark", title, lines)


def _how_steps_are_known(row: Entry) -> str:
    if row.steps is None:
        return "-"
    if any(run.is_lower_bound for run in row.runs):
        return "a lower bound"
    return "counted" if all(run.is_counted for run in row.runs) else "declared"


def _remarks(row: Entry) -> Iterator[str]:
    if row.is_short:
        yield f"used {(row.steps or 0) / (TRACKS[row.track].steps or 1):.0%} of its budget"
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


def at_equal_steps(entries: _Rows, baselines: _Rows, tasks: Sequence[str]) -> Table:
    """A table of the entries that stopped early, beside the baselines after as many steps."""
    by_steps: defaultdict[int, dict[str, dict[str, float | None]]] = defaultdict(dict)
    for name, entry in entries.items():
        if entry.is_short and (own := entry.on(tasks, "validation")):
            by_steps[own.steps or 0][name] = {task: own.tasks[task].win_rate for task in tasks}
    lines = []
    for steps, own_rows in by_steps.items():
        others = {
            name: {task: _on_curves(baseline, task, steps) for task in baseline.tasks}
            for name, baseline in baselines.items()
        }
        others = {name: rates for name, rates in others.items() if None not in rates.values()}
        if not others:
            continue
        for name, rates in (own_rows | others).items():
            cells = {task: percent(rate) for task, rate in rates.items()}
            lines.append({"agent": name, "steps": count(steps), **cells})
    title = "Validation win rates at equal steps; the baselines' are interpolated on their curves"
    return table_of("equal-steps", title, lines)


def _on_curves(row: Entry, task: str, steps: int) -> float | None:
    seeds = row.tasks[task].seeds
    if any(seed.curve_on != validation_on(TRACKS[row.track], task).caption for seed in seeds):
        return None
    return float(np.mean([np.interp(steps, *np.transpose(seed.curve)) for seed in seeds]))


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
