"""Ship a finished benchmark as a baseline, and print the table of docs/the-benchmark.md.

python scripts/ship_baseline.py [NAME FOLDER [--networks]]
"""

import argparse
import json
import shutil
import sys
from pathlib import Path

import numpy as np

from fcgym.evaluation import compare
from fcgym.evaluation.benchmark.entries import KIND, SHIPPED, Entry, baselines_of
from fcgym.evaluation.benchmark.folder import seed_folder
from fcgym.evaluation.benchmark.tasks import ENV_IDS
from fcgym.evaluation.benchmark.tracks import TRACKS
from fcgym.jobs.formats import as_json, dump_stamped, typed
from fcgym_agents import loading


def ship(name: str, folder: Path) -> None:
    """Ship a folder's scores as a row. A config's row may be shipped one task at a time."""
    entry = _scored_on_test_deals(folder)
    old = baselines_of(entry.track).get(name)
    is_config = all(task.config for task in entry.tasks.values())
    tasks = (old.tasks if old and is_config else {}) | entry.tasks
    if len({len(task.seeds) for task in tasks.values()}) > 1:
        sys.exit(f"{folder} has another number of seeds than the row's other tasks")
    seeds = {task: tasks[task].seeds for task in ENV_IDS if task in tasks}
    _write(name, Entry.of(entry.track, "test", seeds, {task: tasks[task].config for task in seeds}))


def ship_networks(name: str, folder: Path) -> None:
    """Ship the weights of the folder's first seed, and copy their training time into the row.

    The row keeps its scores. The row that searches with the same networks gets the same time.
    """
    entry = _scored_on_test_deals(folder)
    for task in entry.tasks:
        shipped = loading.SHIPPED / entry.track / name / f"{task}.safetensors"
        shipped.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(seed_folder(folder, task, 0) / "run" / "best.safetensors", shipped)
        print(f"{name} wins {100 * entry.seeds[task][0].win_rate:.2f}% of {task}")
    for track in (entry.track, f"{entry.track}-search"):
        if row := baselines_of(track).get(name):
            for task in row.tasks.keys() & entry.tasks.keys():
                for run in row.seeds[task]:
                    run.seconds = entry.seeds[task][0].seconds
            _write(name, row)


def _scored_on_test_deals(folder: Path) -> Entry:
    entry = typed(compare([folder]).summary, Entry, folder)
    if entry.split != "test":
        sys.exit(f"{folder} is scored on validation deals")
    return entry


def _write(name: str, row: Entry) -> None:
    path = SHIPPED / row.track / f"{name}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    stored = dump_stamped(KIND, as_json(row))
    path.write_text(json.dumps(json.loads(stored)) + "\n")  # on one line, at a third of the size


def table() -> str:
    rows = [["track", "agent", "seeds", "minutes a run", *ENV_IDS, "score"]]
    for track in TRACKS.values():
        for name, stored in sorted(baselines_of(track.name).items(), key=lambda row: -row[1].score):
            row = stored.on(track.tasks, "test") or stored
            low, high = (100 * end for end in row.interval or ())
            score = f"{100 * row.score:.1f} ({low:.1f}-{high:.1f})"
            seconds = [run.seconds for run in row.runs if run.seconds and track.steps]
            facts = [
                str(len(row.runs) // len(row.tasks)),
                f"{np.mean(seconds) / 60:.0f}" if seconds else "-",
            ]
            rates = rates_of(stored, "win_rate")
            rows.append(
                [
                    f"`{track.name}`",
                    f"`{name}`",
                    *facts,
                    *rates,
                    score if list(row.tasks) == track.tasks else "-",
                ]
            )
            if track.n_deals:
                rows.append(
                    [
                        "",
                        "the same, on its training deals",
                        *facts,
                        *rates_of(stored, "training_win_rate"),
                        "-",
                    ]
                )
    heading, *others = (f"| {' | '.join(row)} |" for row in rows)
    return "\n".join([heading, "|---" * len(rows[0]) + "|", *others])


def rates_of(row: Entry, key: str) -> list[str]:
    return [f"{100 * getattr(row.tasks[t], key):.1f}" if t in row.tasks else "-" for t in ENV_IDS]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("name", nargs="?")
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--networks", action="store_true", help="ship weights, and not a row")
    flags = parser.parse_args()
    if flags.folder:
        (ship_networks if flags.networks else ship)(flags.name, flags.folder)
    print(table())
