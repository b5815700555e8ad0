"""The `surefit` command. It loads the sub-commands only when one is asked for."""

import errno
import io
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click

from surefit import __version__
from surefit._utils.errors import SurefitError, SurefitWarning, did_you_mean

INPUT_AT_FAULT = 2
INTERRUPTED = 130
COMMANDS = {
    "demo": "Fit a model to real bundled data, and write its file and report.",
    "fit": "Find, test and save the best predictor of a column.",
    "refit": "Train a saved model's recipe on new data, without a search.",
    "update": "Teach a saved model more labelled rows, without the old ones.",
    "predict": "Predict new rows with a saved model.",
    "evaluate": "Measure a saved model on new labelled rows.",
    "show": "Print a saved model's summary and leaderboard.",
    "report": "Write a saved model's HTML report.",
    "explain": "Show which columns matter, overall or for given rows.",
    "monitor": "Check new rows for drift, and for a rise in the loss.",
    "export": "Write a saved model as ONNX or SQL.",
    "serve": "Answer requests for predictions over HTTP.",
    "inspect": "Describe a table, and warn of what is suspect in it.",
    "compare": "Compare methods on shared folds.",
    "diagnose": "Show whether more rows would help a method, and whether it overfits.",
    "certify": "Give an interval for the risk of any tool's predictions.",
    "cluster": "Find the groups that a table's rows fall into, if any.",
    "reduce": "Give each row a few coordinates.",
    "anomalies": "Learn what a table's rows are like, to flag odd ones.",
    "methods": "List the methods and their settings.",
}
# Writing a named file gives a SurefitError, so these come from standard output.
_OUTPUT_FAULTS = (errno.EBADF, errno.EDQUOT, errno.EFBIG, errno.ENOSPC)
_HOMES = ("training", "scoring", "describing", "exporting", "serving", "unsupervised")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            ctx.fail(f'There is no command "{cmd_name}". {did_you_mean(cmd_name, COMMANDS)}')
        name = f"{cmd_name}_command"
        modules = (import_module(f"surefit.cli.{home}") for home in _HOMES)
        command: click.Command = next(getattr(m, name) for m in modules if hasattr(m, name))
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def make_context(self, *arguments: Any, **options: Any) -> click.Context:
        """Here --help and --version print."""
        if sys.stdout is None:
            # It was closed. With this in its place, printing fails instead of being lost.
            sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
        with _errors_as_messages():
            return super().make_context(*arguments, **options)

    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings(), _errors_as_messages():
            warnings.simplefilter("ignore")
            warnings.simplefilter("default", SurefitWarning)
            warnings.showwarning = _show_warning
            return super().invoke(ctx)


@contextmanager
def _errors_as_messages() -> Iterator[None]:
    try:
        yield
    except SurefitError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(INPUT_AT_FAULT)
    except KeyboardInterrupt:
        click.echo("\nInterrupted.", err=True)
        sys.exit(INTERRUPTED)
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough.
        _discard_output()
        sys.exit(0)
    except OSError as error:
        if error.filename or error.errno not in _OUTPUT_FAULTS:
            raise
        _discard_output()
        reason = "it is closed" if error.errno == errno.EBADF else error.strerror
        click.echo(f"Error: Cannot write the output: {reason}. Send it to another place.", err=True)
        sys.exit(INPUT_AT_FAULT)


def _discard_output() -> None:
    """Else Python tries again at exit, and complains."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    click.echo(f"Warning: {message}", err=True)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="surefit")
def main() -> None:
    """From a table to a tested predictor, with a true statement of its risk."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A label that the terminal cannot show must not lose a finished run.
        sys.stdout.reconfigure(errors="backslashreplace")
