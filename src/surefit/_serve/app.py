"""The routes of the server. Reading, predicting and writing run in threads, off the event loop."""

import json
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from surefit._api.model import Model
from surefit._options.fields import fraction
from surefit._serve import answers
from surefit._serve.access import check_access
from surefit._serve.bodies import MOST_EXPLAINED_ROWS, MOST_ROWS, check_size, parse_body
from surefit._serve.errors import RequestError
from surefit._serve.form import Form
from surefit._serve.openapi import openapi_schema
from surefit._utils.errors import SurefitError, did_you_mean, quoted

_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_PAGE_HEADERS = _HEADERS | {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "form-action 'self'; frame-ancestors 'none'"
}

Endpoint = Callable[[Request], Awaitable[Response]]


def create_app(model: Model, token: str | None = None) -> Starlette:
    """Without a token, it answers only requests that are addressed to loopback."""
    if images := [name for name, kind in model.columns.items() if kind == "image"]:
        raise SurefitError(
            f"This model cannot be served: {quoted(images)} holds the paths of images, and a "
            "request may not name a file to read. Use surefit predict."
        )

    def route(path: str, endpoint: Endpoint, *methods: str) -> Route:
        async def guarded(request: Request) -> Response:
            check_access(request, token)
            return await endpoint(request)

        return Route(path, guarded, methods=methods)

    return Starlette(
        routes=[
            Route("/health", _constant({"status": "ok"})),
            route("/predict", partial(_rows, model, answers.predict, MOST_ROWS), "POST"),
            route("/explain", partial(_rows, model, answers.explain, MOST_EXPLAINED_ROWS), "POST"),
            route("/model", _constant(answers.describe(model)), "GET"),
            route("/openapi.json", _constant(openapi_schema(model, token is not None)), "GET"),
            route("/", partial(_page, Form(model)), "GET", "POST"),
        ],
        exception_handlers=dict.fromkeys((SurefitError, HTTPException, Exception), _refusal),
    )


def _constant(answer: answers.Answer) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        return _json(answer)

    return endpoint


async def _rows(
    model: Model, answer: Callable[..., answers.Answer], most: int, request: Request
) -> Response:
    parameters, body = _parameters(request.query_params), await _body(request)

    def respond() -> Response:
        given = parse_body(body, request.headers.get("content-type", ""), [*model.columns], most)
        return _json(answer(model, given, **parameters))

    return await run_in_threadpool(respond)


async def _page(form: Form, request: Request) -> Response:
    posted = await _body(request) if request.method == "POST" else None
    page, status = await run_in_threadpool(form.render, posted)
    return HTMLResponse(page, status, _PAGE_HEADERS)


def _switch(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise ValueError("Give true or false.")
    return text.lower() == "true"


def _parameters(query: Mapping[str, str]) -> dict[str, Any]:
    converters, found = {"level": fraction, "allow_broken": _switch}, {}
    for name, text in query.items():
        if name not in converters:
            raise RequestError(f'There is no parameter "{name}". {did_you_mean(name, converters)}')
        try:
            found[name] = converters[name](text)
        except ValueError as error:
            raise RequestError(f'{name} cannot be "{text}". {error}') from None
    return found


async def _body(request: Request) -> bytes:
    """Starlette has a limit of its own, but its refusal is not JSON and names no remedy."""
    check_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    try:
        async for piece in request.stream():
            body += piece
            check_size(len(body))
    except ClientDisconnect:
        raise RequestError("The body was cut short.", 400) from None
    return bytes(body)


async def _refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        message = f"{error.detail}. /openapi.json lists the paths and their methods."
        return _json({"error": message}, error.status_code, error.headers)
    if not isinstance(error, SurefitError):
        return _json({"error": "The server failed. Its log has the cause."}, 500)
    fault = error if isinstance(error, RequestError) else RequestError(str(error))
    # This makes a browser ask for the token.
    challenge = {"WWW-Authenticate": 'Basic realm="surefit"'} if fault.status == 401 else None
    answer = {"error": str(fault), "row": fault.row, "column": fault.column}
    return _json(answer, fault.status, challenge)


def _json(
    answer: answers.Answer, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    # In ASCII, since a client's text may hold half of a surrogate pair, which UTF-8 cannot.
    text = json.dumps(answer, allow_nan=False, separators=(",", ":"))
    return Response(text, status, {**_HEADERS, **(headers or {})}, "application/json")
