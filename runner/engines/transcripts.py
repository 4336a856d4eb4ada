"""Erases what the engines have kept of a session, in their own folders. Only Otagh's sessions are named."""

import glob
import json
import shutil
import sqlite3
import tempfile
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path

from protocol.home import Home, write_private
from runner.engines.site import user_folder

ENGINE_FOLDERS = ("claude", "gemini", "opencode-data")


class Transcripts:
    """A project's secrets can move an engine's folder, so each folder that has been used is noted on disk."""

    def __init__(self, home: Home, env: Mapping[str, str]) -> None:
        self._notes = notes = home.runner_state / "engine-folders.json"
        self._of_tasks = home.runner_state / "task-sessions"
        noted = json.loads(notes.read_bytes()) if notes.exists() else []
        self._folders = {(name, folder) for name, folder in noted} | _folders_under(env)

    def note(self, env: Mapping[str, str]) -> None:
        if new := _folders_under(env) - self._folders:
            self._folders = self._folders | new
            write_private(self._notes, json.dumps(sorted(self._folders)).encode())

    def keep_agents_ids(self, session: str, scratch: Path) -> None:
        """A task's scratch folder goes when it ends, but its transcript must be found if it is deleted."""
        for note in scratch.glob("*.session"):
            with suppress(OSError):  # a full disk must not keep the session from ending
                write_private(self._of_tasks / session / note.name, note.read_bytes())

    def erase(self, session: str, scratch: Path | None) -> None:
        """An ACP agent has an id of its own for the session, which is noted in the scratch folder."""
        notes = scratch or self._of_tasks / session
        agents_ids = {note.stem: _agents_id(note) for note in notes.glob("*.session")}
        for name, folder in self._folders:
            if name == "claude":
                _erase_claude(Path(folder), glob.escape(session))
            elif name == "gemini" and agents_ids.get("gemini"):
                _erase_gemini(Path(folder), agents_ids["gemini"])
            elif name == "opencode-data" and agents_ids.get("opencode"):
                _erase_opencode(Path(folder), agents_ids["opencode"])
        remove(self._of_tasks / session)

    def sessions_of_tasks(self) -> list[str]:
        return [folder.name for folder in self._of_tasks.glob("*")]


def has_claude_transcript(env: Mapping[str, str], session: str) -> bool:
    return any(user_folder(env, "claude").glob(f"projects/*/{glob.escape(session)}.jsonl"))


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _agents_id(note: Path) -> str:
    from runner.engines.acp.memory import SavedSession  # a runner that has only Claude Code never loads it

    return SavedSession.load(note).session


def _folders_under(env: Mapping[str, str]) -> set[tuple[str, str]]:
    return {(name, str(user_folder(env, name))) for name in ENGINE_FOLDERS}


def _erase_claude(folder: Path, session: str) -> None:
    """Beside the transcript it keeps subagents' transcripts, long outputs, plans of work and edited files."""
    outputs = Path(tempfile.gettempdir(), f"claude-{folder.stat().st_uid}") if folder.exists() else folder
    for path in (
        *folder.glob(f"projects/*/{session}*"),
        *folder.glob(f"*/{session}*"),
        *outputs.glob(f"*/{session}"),
    ):
        remove(path)


def _erase_gemini(folder: Path, session: str) -> None:
    chats = folder.glob(f"tmp/*/chats/session-*-{glob.escape(session[:8])}.json*")
    for path in (*chats, *folder.glob(f"tmp/*/**/*{glob.escape(session)}*")):
        remove(path)


def _erase_opencode(folder: Path, session: str) -> None:
    """It keeps every session in one database, where a subagent's session is a child of its caller's."""
    columns = """SELECT tables.name, columns.name FROM sqlite_master AS tables, pragma_table_info(tables.name)
        AS columns WHERE tables.type = 'table' AND columns.name IN ('session_id', 'aggregate_id')"""
    family = """WITH RECURSIVE family (id) AS (SELECT id FROM session WHERE id = ?
        UNION SELECT session.id FROM session JOIN family ON parent_id = family.id) SELECT id FROM family"""
    for database in folder.glob("opencode*.db"):
        with closing(sqlite3.connect(database)) as store:
            if not (sessions := store.execute(family, [session]).fetchall()):
                continue
            with store:
                for table, column in [*store.execute(columns), ("session", "id")]:
                    store.executemany(f'DELETE FROM "{table}" WHERE {column} = ?', sessions)
            store.execute("VACUUM")
            store.execute("PRAGMA wal_checkpoint(TRUNCATE)")
