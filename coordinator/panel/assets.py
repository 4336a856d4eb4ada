"""The panel's files. Their paths hold a digest of them all, so a browser keeps them until an upgrade."""

import gzip
import hashlib
import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

from starlette.responses import HTMLResponse, Response

from actors.lines import LINES
from protocol.errors import NotFound

HERE = Path(__file__).parent

_TYPES = {
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
    ".json": "application/json",
    ".png": "image/png",
}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "manifest-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types markdown"
)


class _Assets(NamedTuple):
    version: str
    files: dict[str, bytes]
    page: str


def persian(part: str) -> dict[str, str]:
    catalogue: dict[str, str] = json.loads((HERE / "persian" / f"{part}.json").read_bytes())
    return catalogue


@cache
def _assets() -> _Assets:
    root = HERE / "static"
    paths = sorted(path for path in root.rglob("*") if path.suffix in (".js", ".svg", ".png"))
    files = {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}
    files["panel.css"] = b"".join(path.read_bytes() for path in sorted(root.glob("styles/*.css")))
    catalogues = {
        "en": {"lines": LINES, "words": {}, "refusals": {}},
        "fa": {
            "lines": LINES | persian("lines"),
            "words": persian("interface"),
            "refusals": persian("refusals"),
        },
    }
    files |= {
        f"{name}.json": json.dumps(each, ensure_ascii=False).encode() for name, each in catalogues.items()
    }
    version = hashlib.sha256(b"".join(files.values())).hexdigest()[:12]
    # Naming every module spares the browser a round trip for each level of imports.
    modules = (name for name in files if name.endswith(".js"))
    links = "\n".join(f'<link rel="modulepreload" href="/static/{version}/{name}">' for name in modules)
    page = (HERE / "shell.html").read_text(encoding="utf-8").format(links=links, version=version)
    return _Assets(version, files, page)


def shell(status: int = 200) -> Response:
    """The one page. It holds nothing of anybody's: its scripts ask for the rest."""
    return HTMLResponse(_assets().page, status, {"content-security-policy": _POLICY})


def asset(version: str, name: str, compressed: bool) -> Response:
    assets = _assets()
    if version != assets.version or name not in assets.files:
        raise NotFound("the panel has no such file: reload the page", code="no-panel-file")
    headers = {"cache-control": "public, max-age=31536000, immutable", "vary": "accept-encoding"}
    content = assets.files[name]
    if compressed:
        content, headers["content-encoding"] = gzip.compress(content), "gzip"
    return Response(content, headers=headers, media_type=_TYPES[Path(name).suffix])


def manifest() -> Response:
    """Its address never changes, since a phone knows an installed app by it."""
    icons = [
        {
            "src": f"/static/{_assets().version}/icon-{size}.png",
            "sizes": f"{size}x{size}",
            "purpose": "any maskable",
        }
        for size in (192, 512)
    ]
    colours = {"theme_color": "#0b7570", "background_color": "#0b7570"}
    app = {"id": "/", "name": "Otagh", "start_url": "/", "display": "standalone", "icons": icons, **colours}
    return Response(json.dumps(app), media_type="application/manifest+json")
