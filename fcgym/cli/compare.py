"""fcgym compare"""

from pathlib import Path
from typing import Annotated

import typer

from fcgym import evaluation
from fcgym.cli import reporting


def compare(
    folders: Annotated[list[Path], typer.Argument(help="Folders that fcgym evaluate wrote.")],
    out: reporting.Out = None,
    report: reporting.Report = False,
    export: reporting.Export = None,
) -> None:
    """Check folders of results by replaying their games, and compare all their agents."""
    output = reporting.Reporting(out, report, export)
    output.show(evaluation.compare(folders, out=out))
