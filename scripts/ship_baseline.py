"""Ship a finished benchmark as a baseline, and print the table of docs/the-benchmark.md.

python scripts/ship_baseline.py [NAME FOLDER]
"""

import sys
from pathlib import Path

from fcgym.evaluation.benchmark.entries import (
    KIND,
    SHIPPED,
    TaskResult,
    baselines_of,
    scores_of,
    seeds_of,
)
from fcgym.evaluation.benchmark.results import BenchmarkResult
from fcgym.evaluation.benchmark.tracks import ENV_IDS, TRACKS
from fcgym.jobs.formats import write_stamped


def ship(name: str, folder: Path) -> None:
    summary = BenchmarkResult.load(folder).summary
    path = SHIPPED / summary["track"] / f"{name}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    write_stamped(
        path, KIND, {key: summary[key] for key in ("track", "score", "interval", "tasks")}
    )


def table() -> str:
    rows = [["track", "agent", "seeds", *ENV_IDS, "score"]]
    for track in TRACKS.values():
        for name, row in sorted(baselines_of(track.name).items(), key=lambda r: -r[1].score):
            tasks = row.tasks
            low, high = (
                100 * end for end in scores_of({name: seeds_of(row)}, list(tasks)).estimate(name)[1]
            )
            score = f"{100 * row.score:.1f} ({low:.1f}-{high:.1f})"
            if list(tasks) != track.tasks:
                score = "-"
            n_seeds = str(len(next(iter(tasks.values())).seeds))
            rows.append([f"`{track.name}`", f"`{name}`", n_seeds, *rates(tasks, "win_rate"), score])
            if track.n_deals:
                on_those = rates(tasks, "training_win_rate")
                rows.append(["", "on those 100 deals", n_seeds, *on_those, "-"])
    heading, *others = (f"| {' | '.join(row)} |" for row in rows)
    return "\n".join([heading, "|---" * len(rows[0]) + "|", *others])


def rates(tasks: dict[str, TaskResult], key: str) -> list[str]:
    return [f"{100 * getattr(tasks[task], key):.1f}" if task in tasks else "-" for task in ENV_IDS]


if __name__ == "__main__":
    if sys.argv[1:]:
        ship(sys.argv[1], Path(sys.argv[2]))
    print(table())
