"""fcgym compare"""

from typing import Annotated

import typer

from fcgym import evaluation
from fcgym.cli import reporting


def compare(
    folders: Annotated[
        list[str],
        typer.Argument(
            help="The folders of results. NAME=FOLDER counts a folder as a seed of the method NAME."
        ),
    ],
    out: reporting.Out = None,
    details: reporting.Details = False,
    report: reporting.Report = False,
    export: reporting.Export = None,
) -> None:
    """Compare the agents in folders of stored results.

    The results are first checked by replaying their games.
    """
    output = reporting.Reporting(out, report, export, details)
    output.show(evaluation.compare(folders, out=out))
