"""Print the table of docs/the-benchmark.md from folders of results, which it checks first.

python scripts/baselines.py FOLDER ...
"""

import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from fcgym import Deals
from fcgym.env import TASKS
from fcgym.evaluation import Evaluation, wilson_interval

COLUMNS = ("standard", "hard", "Mini", "3Cells", "2Cells", "1Cell", "Raw")
SEARCH_TRACKS = {100: "search 100", 1000: "search 1,000"}
LEARNING_TRACKS = {10**6: "learning 1M", 10**7: "learning 10M"}
TRACKS = ("no search", *SEARCH_TRACKS.values(), *LEARNING_TRACKS.values())
SHIPPED = ("policy", "raw")


def column_of(settings: Mapping[str, Any], searches: bool) -> str:
    deals = Deals.parse(settings["deals"])
    task = TASKS[settings["env_id"]].name.removeprefix("FreeCell").strip("-")
    if deals == Deals.parse("hard") and not task:
        return "hard"
    if deals != Deals.parse("1-2000" if searches else "test"):
        sys.exit(f"these are not the benchmark's deals: {settings['deals']:.40}")
    return task or "standard"


def cell(win_rate: float, interval: tuple[float, float]) -> str:
    digits = 2 if win_rate > 0.99 else 1
    rate, low, high = (f"{100 * share:.{digits}f}" for share in (win_rate, *interval))
    return f"{rate} ({low}-{high})"


def entries(summary: Mapping[str, Any]) -> Iterator[tuple[str, str, str, str]]:
    """Each one's track, agent, column and cell. Seeds stand as their method."""
    methods = summary["methods"]
    method_of = {seed: name for name, method in methods.items() for seed in method["agents"]}
    for name, agent in summary["agents"].items():
        column = column_of(summary["settings"], agent["searches"])
        if agent["searches"]:
            for budget, track in SEARCH_TRACKS.items():
                wins, games = agent["wins_within_nodes"][str(budget)], agent["games"]
                yield track, name, column, cell(wins / games, wilson_interval(wins, games))
            continue
        track, steps = TRACKS[0], agent["about"].get("training_steps")
        if steps and name not in SHIPPED:
            track = LEARNING_TRACKS[min(budget for budget in LEARNING_TRACKS if budget >= steps)]
        result = methods[method_of[name]] if name in method_of else agent
        yield track, method_of.get(name, name), column, cell(result["win_rate"], result["interval"])


def main() -> None:
    rows: defaultdict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for folder in sys.argv[1:]:
        for track, agent, column, text in entries(Evaluation.load(folder).summary):
            rows[track, agent][column] = text
    print("| track | agent |", " | ".join(COLUMNS), "|")
    print("|---" * (2 + len(COLUMNS)) + "|")
    for track, agent in sorted(rows, key=lambda row: TRACKS.index(row[0])):
        cells = (rows[track, agent].get(column, "") for column in COLUMNS)
        print(f"| {track} | `{agent}` |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
