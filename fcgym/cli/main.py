"""Puts the commands together, and turns errors into messages and exit codes."""

import errno
import gc
import io
import os
import sys
import traceback
import warnings
from collections.abc import Sequence
from typing import Annotated, Any, NoReturn

import typer

from fcgym.cli import (
    benchmark,
    compare,
    dataset,
    deal,
    demonstrations,
    evaluate,
    play,
    puzzles,
    solve,
    train,
    verify,
    watch,
)
from fcgym.cli.progress import announce_compiling
from fcgym.evaluation import AgentError
from fcgym.jobs.workers import WorkerError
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
    compare.compare,
    benchmark.benchmark,
    puzzles.puzzles,
    demonstrations.demonstrations,
    dataset.dataset,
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
    if arguments is None:
        gc.freeze()  # scanning the imported objects would take a tenth of a short command's time
    flags: dict[str, bool] = {}
    try:
        with announce_compiling(), warnings.catch_warnings():
            warnings.showwarning = _show_warning
            app(arguments, prog_name="fcgym", obj=flags)
    except (ValueError, ImportError, AgentError, WorkerError, OSError, MemoryError) as error:
        if flags.get("traceback"):
            own = error.traceback if isinstance(error, AgentError) else ""
            print(own or "".join(traceback.format_exception(error)), file=sys.stderr)
        elif isinstance(error, AgentError) and error.traceback:
            error.add_note("--traceback shows where")
        _fail(error)
    except SystemExit as stop:
        for note in getattr(stop.__context__ or stop, "__notes__", ()):
            print(f"fcgym: stopped; {note}", file=sys.stderr)
        raise


def _show_warning(message: Warning | str, *_where: Any, **_how: Any) -> None:
    print(f"fcgym: warning: {message}", file=sys.stderr)


def _fail(error: Exception) -> NoReturn:
    cause = str(error)
    code = BAD_INPUT
    if isinstance(error, OSError):
        where = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        if not where and error.errno == errno.ENOSPC:
            where = "standard output: "  # an error in writing a file always has its name
        cause = where + (error.strerror or cause)
    if isinstance(error, MemoryError):
        cause = f"out of memory: {cause}"
    wrong_path = FileNotFoundError | IsADirectoryError | NotADirectoryError | PermissionError
    if isinstance(error, WorkerError | OSError | MemoryError) and not isinstance(error, wrong_path):
        code = FAILED
    print(f"fcgym: {'; '.join([cause, *getattr(error, '__notes__', [])])}", file=sys.stderr)
    sys.exit(code)
