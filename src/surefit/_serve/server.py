"""Running the server under uvicorn."""

import errno
import os
import re
import socket
from collections.abc import Callable

import uvicorn
from starlette.applications import Starlette

from surefit._api.loading import load_one
from surefit._serve.access import is_loopback
from surefit._serve.app import create_app
from surefit._utils.errors import SurefitError

# Workers are new processes, which learn from these what to serve.
_MODEL, _TARGET, _TOKEN = "SUREFIT_SERVED_MODEL", "SUREFIT_SERVED_TARGET", "SUREFIT_TOKEN"


def serve(
    path: str,
    target: str | None,
    host: str,
    port: int,
    workers: int,
    token: str | None,
    tell: Callable[[str], None],
) -> None:
    """Runs until it is interrupted. Whatever is amiss is raised before anything listens."""
    if token is None and not is_loopback(host):
        raise SurefitError(
            f'Other machines could reach "{host}", so it needs a token. Set {_TOKEN} to a long '
            "random text, which clients must then send, or leave out --host."
        )
    if token is not None and not re.fullmatch(r"[!-~]+", token):
        raise SurefitError("The token must be of ASCII letters, digits and signs, with no space.")
    app = create_app(load_one(path, target), token)
    port = _free_port(host, port)
    if workers > 1:
        os.environ.update({_MODEL: os.path.abspath(os.path.expanduser(path)), _TOKEN: token or ""})
        os.environ[_TARGET] = target or ""
    address = f"[{host}]" if ":" in host else host
    tell(f"Serving {path} at http://{address}:{port} (Ctrl-C stops it)")
    uvicorn.run(
        f"{__name__}:worker_app" if workers > 1 else app,
        factory=workers > 1,
        host=host,
        port=port,
        workers=workers,
        ws="none",
        log_level="warning",
        access_log=False,
    )


def worker_app() -> Starlette:
    model = load_one(os.environ[_MODEL], os.environ.get(_TARGET) or None)
    return create_app(model, os.environ[_TOKEN] or None)


def _free_port(host: str, port: int) -> int:
    """The port, or for 0 any that is free. uvicorn would only log a failure, with no remedy."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.create_server((host, port), family=family) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise SurefitError(
                f"Port {port} is in use. Stop the program that has it, or give another with --port."
            ) from None
        raise SurefitError(
            f'Port {port} of "{host}" cannot be opened: {error.strerror}. Give an address of this '
            "machine as --host, and a --port from 1024 up."
        ) from None
