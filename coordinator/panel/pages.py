"""The routes that serve the panel."""

from starlette.responses import Response

from coordinator.api.routing import Access, Visit, route

# Importing a module of handlers is what puts its routes in the table.
from coordinator.panel import assets, diffs, overview, stream, timeline  # noqa: F401


@route("GET", "/", Access.ANYONE)
async def home(visit: Visit) -> Response:
    """The panel."""
    return assets.shell()


@route("GET", "/invitation/{code}", Access.ANYONE)
async def invitation(visit: Visit) -> Response:
    """The page on which invited staff set a password. Opening it does not use the invitation up."""
    return assets.shell()


@route("GET", "/static/{version}/{name:path}", Access.ANYONE)
async def static(visit: Visit) -> Response:
    """One of the panel's scripts, styles or catalogues."""
    compressed = "gzip" in visit.request.headers.get("accept-encoding", "")
    return assets.asset(visit["version"], visit["name"], compressed)


@route("GET", "/manifest.webmanifest", Access.ANYONE)
async def manifest(visit: Visit) -> Response:
    """What a phone needs to put the panel on its home screen."""
    return assets.manifest()
