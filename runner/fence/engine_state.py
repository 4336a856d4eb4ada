"""Where each engine keeps its own sessions and logins. It can write there in both modes."""

from itertools import pairwise
from pathlib import Path

from runner.engines import SCRIPTED
from runner.engines.site import Site


def user_folders(engine: str, site: Site) -> list[Path]:
    """The folders that the engine also uses when the user starts it by hand."""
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


def session_folders(engine: str, site: Site, consultative: bool) -> list[Path]:
    """The folders that it uses only under Otagh."""
    if SCRIPTED in site.command:
        flags = dict(pairwise(site.command))
        memory = site.folder / flags.get("--memory", site.scratch)
        return [memory, (site.folder / flags["--witness"]).parent] if "--witness" in flags else [memory]
    # For a consultative turn, each of the other agents works in a folder of its own.
    return [site.scratch / engine] if consultative and engine != "claude" else []
