"""From HTTP to a handler and back: decoding, limits and errors, written once for every route."""

import logging
import sqlite3
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from starlette import routing
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

# Importing a module of handlers is what puts its routes in the table.
from coordinator.api import (  # noqa: F401
    activity,
    channels,
    deleting,
    diffs,
    events,
    lockouts,
    login,
    messages,
    monitoring,
    needs,
    openapi,
    people,
    projects,
    questions,
    rooms,
    runners,
    schedules,
    signin,
    slash_commands,
    takeovers,
    tasks,
    telegram,
    turns,
    webhooks,
    worktrees,
)
from coordinator.api.guard import admit
from coordinator.api.mistakes import plain_refusal
from coordinator.api.routing import ROUTES, Route, Unauthenticated
from coordinator.core import Core
from coordinator.panel import pages  # noqa: F401
from protocol import errors

log = logging.getLogger(__name__)

MAX_BODY = 3 << 20  # bytes of JSON: the longest message fits, however it is escaped

_STATUS: dict[type[errors.Refusal], int] = {
    Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.TooLarge: 413,
    errors.Overloaded: 429,
}
_HEADERS = {
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
    "content-security-policy": "default-src 'none'; frame-ancestors 'none'; sandbox",
}


def build_app(core: Core) -> Starlette:
    routes = [routing.Route(each.path, _endpoint(core, each), methods=[each.method]) for each in ROUTES]
    return Starlette(routes=routes, exception_handlers={HTTPException: _no_route})


def _endpoint(core: Core, route: Route) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        try:
            result = await _handle(core, route, request)
            response = result if isinstance(result, Response) else json_response(result)
        except errors.Refusal as refusal:
            response = _refuse(refusal, _STATUS.get(type(refusal), 400))
        except sqlite3.OperationalError as error:
            log.error("the database failed: %s", error)
            failure = errors.Refusal(
                "the coordinator's database failed: {why}", code="database-failed", why=str(error)
            )
            response = _refuse(failure, 503)
        except ClientDisconnect:
            response = Response(status_code=400)
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    return endpoint


async def _handle(core: Core, route: Route, request: Request) -> object:
    visit = admit(core, route, request)
    given: dict[str, Any] = {}
    try:
        if shape := route.shapes.get("query"):
            given["query"] = msgspec.convert(dict(request.query_params), shape, strict=False)
        if shape := route.shapes.get("body"):
            given["body"] = msgspec.json.decode(await _body(request) or b"{}", type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise plain_refusal(error) from error
    return await route.handler(visit, **given)


async def _body(request: Request) -> bytearray:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY:
            raise errors.TooLarge(
                "a request is at most {limit} MiB: attach longer text as a file",
                code="request-too-large",
                limit=MAX_BODY >> 20,
            )
    return body


def json_response(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")


def _refuse(refusal: errors.Refusal, status: int) -> Response:
    return json_response(openapi.Error(str(refusal), refusal.code, refusal.facts), status)


def _no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    method, path = request.method, request.url.path[:200]
    if error.status_code == 405:
        refusal = errors.Refusal(
            "{path} takes no {method} request", code="wrong-method", path=path, method=method
        )
    else:
        refusal = errors.NotFound("there is nothing at {path}", code="no-route", path=path)
    return _refuse(refusal, error.status_code)
