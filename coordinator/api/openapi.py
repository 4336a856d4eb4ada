"""The OpenAPI description, made from the table of routes."""

import re
from functools import cache
from typing import Any

import msgspec
from starlette.responses import Response

from coordinator.api.guard import cookie_name
from coordinator.api.routing import ROUTES, Access, Route, Visit, route

Json = dict[str, Any]


class Error(msgspec.Struct):
    error: str  # a sentence in English
    code: str | None
    facts: dict[str, str | float]  # what the sentence is about; `field` is the input that is at fault


@route("GET", "/api/openapi.json", Access.ANYONE)
async def describe_api(visit: Visit) -> dict[str, Any]:
    """This description."""
    paths, schemas = _described()
    schemes = {
        "token": {"type": "http", "scheme": "bearer"},
        "panel": {"type": "apiKey", "in": "cookie", "name": cookie_name(visit.core)},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Otagh", "version": "1"},
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": schemes},
    }


@cache
def _described() -> tuple[Json, Json]:
    routes = [each for each in ROUTES if each.handler.__module__.startswith(f"{__package__}.")]
    shapes = [each.shapes.get(part) for each in routes for part in ("query", "body", "return")]
    typed = [Error, *(shape for shape in shapes if shape not in (None, Response))]
    references, schemas = msgspec.json.schema_components(typed, ref_template="#/components/schemas/{name}")
    known = dict(zip(typed, references, strict=True))
    paths: Json = {}
    for each in routes:
        path = re.sub(r":\w+}", "}", each.path)
        paths.setdefault(path, {})[each.method.lower()] = _operation(each, known, schemas)
    return paths, schemas


def _operation(each: Route, known: dict[Any, Json], schemas: Json) -> Json:
    def content(shape: Any) -> Json:
        return {"content": {"application/json": {"schema": known[shape]}}} if shape in known else {}

    parameters = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in re.findall(r"{(\w+)", each.path)
    ]
    if shape := each.shapes.get("query"):
        query = schemas[known[shape]["$ref"].rpartition("/")[2]]
        parameters += [
            {"name": name, "in": "query", "required": name in query["required"], "schema": schema}
            for name, schema in query["properties"].items()
        ]
    proofs = [] if each.access is Access.ANYONE else ["panel"] if each.panel_only else ["token", "panel"]
    operation = {
        "operationId": f"{each.handler.__module__.rpartition('.')[2]}_{each.handler.__name__}",
        "summary": each.handler.__doc__ or "",
        "x-access": each.access.name.lower(),
        "security": [{proof: []} for proof in proofs],
        "parameters": parameters,
        "responses": {
            "2XX": {"description": "Done.", **content(each.shapes.get("return"))},
            "4XX": {"description": "Refused, with the reason.", **content(Error)},
        },
    }
    return operation | ({"requestBody": content(body)} if (body := each.shapes.get("body")) else {})
