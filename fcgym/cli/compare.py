"""fcgym compare"""

from typing import Annotated

import typer

from fcgym import evaluation
from fcgym.cli import reporting


def compare(
    folders: Annotated[
        list[str],
        typer.Argument(help="Folders of results. NAME=FOLDER declares one a seed of that method."),
    ],
    out: reporting.Out = None,
    details: reporting.Details = False,
    report: reporting.Report = False,
    export: reporting.Export = None,
) -> None:
    """Check folders of results by replaying their games, and compare all their agents."""
    output = reporting.Reporting(out, report, export, details)
    output.show(evaluation.compare(folders, out=out))
