"""Where each engine keeps its own sessions and logins. It can write there in both modes."""

from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from runner.engines import SCRIPTED
from runner.engines.site import Site


def state_folders(engine: str, site: Site, consultative: bool) -> list[Path]:
    """Each is made if it is missing, which the engine could not do behind the fence."""
    folders = _of_scripted_engine(site) if SCRIPTED in site.command else _of_user(engine, site)
    if consultative and engine != "claude":
        folders.append(site.scratch / engine)  # these agents then work in a folder of their own
    for folder in folders:
        with suppress(OSError):  # the engine will say so itself, if it needs the folder
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folders


def _of_user(engine: str, site: Site) -> list[Path]:
    match engine:
        case "claude":  # the transcripts are named too, since they may be a link to another disk
            return [site.user_folder("claude"), site.user_folder("claude") / "projects"]
        case "gemini":
            return [site.user_folder("gemini")]
        case "opencode":
            cache = Path(site.env.get("XDG_CACHE_HOME") or site.user_home / ".cache", "opencode")
            state = Path(site.env.get("XDG_STATE_HOME") or site.user_home / ".local/state", "opencode")
            data = site.user_folder("opencode-data")
            database = data / site.env.get("OPENCODE_DB", "opencode.db")
            return [site.user_folder("opencode-config"), data, database.parent, cache, state]
    return []


def _of_scripted_engine(site: Site) -> list[Path]:
    flags = dict(pairwise(site.command))
    memory = site.folder / flags.get("--memory", site.scratch)
    return [memory, (site.folder / flags["--witness"]).parent] if "--witness" in flags else [memory]
