"""The shipped baselines. Each is the benchmark.json of its runs, without the other baselines."""

from pathlib import Path
from typing import Any

from fcgym.jobs.formats import read_stamped

KIND = "benchmark"
SHIPPED = Path(__file__).with_name("shipped")


def baselines_of(track: str) -> dict[str, dict[str, Any]]:
    paths = sorted((SHIPPED / track).glob("*.json"))
    return {path.stem: read_stamped(path, KIND, "tasks") for path in paths}
