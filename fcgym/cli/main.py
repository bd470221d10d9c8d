"""Puts the commands together, and turns errors into messages and exit codes."""

import io
import os
import sys
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

from fcgym.cli import deal, demonstrations, evaluate, play, solve, train, verify, watch
from fcgym.cli.progress import announce_compiling
from fcgym.evaluation import AgentError
from fcgym.evaluation.workers import WorkerError
from fcgym.extras import MissingExtraError
from fcgym.version import __version__

FAILED, BAD_INPUT = 1, 2

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (
    deal.deal,
    solve.solve,
    verify.verify,
    train.train,
    evaluate.evaluate,
    demonstrations.demonstrations,
    play.play,
    watch.watch,
):
    app.command()(_command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"fcgym {__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """FreeCell for reinforcement learning: deal, solve, train, evaluate and play."""


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with announce_compiling():
            app(arguments, prog_name="fcgym")
    except (ValueError, MissingExtraError, AgentError) as error:
        _fail(error, BAD_INPUT)
    except WorkerError as error:
        _fail(error, FAILED)
    except OSError as error:
        wrong_path = FileNotFoundError | IsADirectoryError | NotADirectoryError | PermissionError
        where = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        cause = where + (error.strerror or str(error))
        _fail(error, BAD_INPUT if isinstance(error, wrong_path) else FAILED, cause)


def _fail(error: Exception, code: int, cause: str | None = None) -> NoReturn:
    notes = getattr(error, "__notes__", [])
    print(f"fcgym: {'; '.join([cause or str(error), *notes])}", file=sys.stderr)
    sys.exit(code)
