"""The command line: parse arguments, call the library, print."""

import io
import sys
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any

import typer

import foreplan
from foreplan.cli import commands, gtp, matches, reproducing, searching, selfplay, training
from foreplan.cli.groups import with_groups
from foreplan.support.errors import InputError, Notice
from foreplan.support.first_run import FIRST_RUN
from foreplan.support.words import printable

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_ON_MODELS = commands.plan, commands.apply, commands.solve, commands.evaluate
_ON_GAMES = searching.search, matches.match, gtp.gtp, selfplay.selfplay
for _command in (*_ON_MODELS, training.train, *_ON_GAMES, reproducing.reproduce):
    app.command()(with_groups(_command))


def _show_version(asked: bool) -> None:
    if asked:
        print(f"foreplan {foreplan.__version__}")
        raise typer.Exit


@app.callback()
def _foreplan(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Learn a model of a decision problem, plan in it, and know how far to trust the answer."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command and exit: 0 when done, 2 for bad input, 130 for Ctrl-C, 1 if time or room runs out."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if arguments is None:  # a program that calls this keeps its standard error as it is
        FIRST_RUN.tell = partial(_tell, "notice", "compiling for this machine; later runs start at once")
    with warnings.catch_warnings():
        warnings.simplefilter("default", Notice)
        warnings.showwarning = partial(_show_warning, set())
        try:
            app(arguments, prog_name="foreplan")
        except Exception as error:
            sys.exit(_report(error))


def _report(error: Exception) -> int:
    """Say what went wrong and give the exit status. A bug keeps its traceback."""
    # DuckDB and Numba wrap a Ctrl-C that arrives while they run in errors of their own.
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, KeyboardInterrupt):
            return 130
        cause = cause.__cause__ or cause.__context__
    if not isinstance(error, InputError | OSError | MemoryError):
        raise error
    _tell("error", "out of memory" if isinstance(error, MemoryError) else str(error))
    return 2 if isinstance(error, InputError) else 1


def _show_warning(
    told: set[str], message: Warning | str, category: type[Warning], *_: Any, **__: Any
) -> None:
    """Python's own filter repeats a text that comes from two lines of code."""
    if str(message) not in told:
        told.add(str(message))
        _tell("notice" if issubclass(category, Notice) else "warning", str(message))


def _tell(kind: str, message: str) -> None:
    print(f"{kind}: {printable(message)}", file=sys.stderr)
