"""The flags and the output that evaluate, compare and benchmark share."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from fcgym.evaluation.results.base import EXPORTS, Results, checked_exports
from fcgym.extras import require
from fcgym.jobs.storage import refuse_overwriting

REPORT = "report.html"

Out = Annotated[Path | None, typer.Option(help="The folder for summary.json and games.jsonl.")]
Details = Annotated[bool, typer.Option("--details", help="Also print the detailed tables.")]
Report = Annotated[
    bool,
    typer.Option(
        "--report", help=f"Write {REPORT} to the --out folder, or else the current folder."
    ),
]
Export = Annotated[
    str | None,
    typer.Option(
        help="Write tables and charts to export/ in the --out folder, "
        f"in any of the formats {','.join(EXPORTS)}."
    ),
]


class Reporting:
    """Prints and writes results. It checks its flags first, so that a long job is not wasted."""

    def __init__(self, out: Path | None, report: bool, export: str | None, details: bool) -> None:
        self._details = details
        self._out = out
        self._page = (out or Path()) / REPORT if report else None
        self._formats = checked_exports(export) if export else []
        if self._formats and out is None:
            raise ValueError("--export needs --out, a folder")
        if self._page:
            require("viz", "--report")
            if out is None:
                refuse_overwriting(self._page)

    def show(self, result: Results[Any]) -> None:
        print(result)
        if self._details:
            print(f"\n{result.details()}")
        if self._page:
            result.write_report(self._page)
            print(f"Wrote {self._page}", file=sys.stderr)
        if self._out and self._formats:
            written = result.export(self._out / "export", self._formats)
            print(f"Wrote {len(written)} files to {self._out / 'export'}", file=sys.stderr)
