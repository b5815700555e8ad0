"""The command that serves a model over HTTP."""

from functools import partial
from importlib.util import find_spec

import click

from surefit._utils.errors import SurefitError, install_hint, quoted
from surefit.cli.flags import pick_flag


@click.command("serve")
@click.argument("model")
@pick_flag
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    default=8000,
    show_default=True,
    type=click.IntRange(0, 65535),
    metavar="N",
    help="0 takes any that is free.",
)
@click.option(
    "--workers",
    default=1,
    show_default=True,
    type=click.IntRange(1, 256),
    metavar="N",
    help="Processes, each with its own copy of the model.",
)
@click.option(
    "--token",
    envvar="SUREFIT_TOKEN",
    help="What clients must send; needed on any host but loopback. Better set as SUREFIT_TOKEN, "
    "since other users of a machine can see a command line.",
)
def serve_command(
    model: str, target: str | None, host: str, port: int, workers: int, token: str | None
) -> None:
    """Answer requests for predictions from a saved MODEL, and show a form for trying one row."""
    if absent := [module for module in ("starlette", "uvicorn") if find_spec(module) is None]:
        raise SurefitError(f"Serving needs {quoted(absent)}. {install_hint('serve')}")
    from surefit._serve.server import serve

    serve(model, target, host, port, workers, token, partial(click.echo, err=True))
