"""Who may use the server."""

import base64
import hmac
import ipaddress
from urllib.parse import urlsplit

from starlette.requests import Request

from surefit._serve.errors import RequestError


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def check_access(request: Request, token: str | None) -> None:
    headers = request.headers
    if token is None:
        # A web page can point its own name at 127.0.0.1, but cannot change the name that is sent.
        if not is_loopback(_host_name(headers.get("host", ""))):
            raise RequestError(
                "Without a token, this server answers only as localhost or a loopback address. To "
                "reach it by another name, start it with SUREFIT_TOKEN set.",
                403,
            )
    elif not hmac.compare_digest(_token_in(headers.get("authorization", "")), token.encode()):
        raise RequestError(
            'The token is absent or wrong. Send the header "Authorization: Bearer TOKEN". In a '
            "browser, give the token as the password, with any user name.",
            401,
        )
    if request.method == "POST" and headers.get("sec-fetch-site") in ("cross-site", "same-site"):
        raise RequestError("A page of another site may not post to this server.", 403)


def _host_name(header: str) -> str:
    try:
        return urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""


def _token_in(authorization: str) -> bytes:
    """A bearer token, or the password that a browser asked its user for."""
    scheme, _, credentials = authorization.partition(" ")
    if scheme.lower() == "bearer":
        return credentials.strip().encode("latin-1")
    try:
        return (
            base64.b64decode(credentials).partition(b":")[2] if scheme.lower() == "basic" else b""
        )
    except ValueError:
        return b""
