"""Stores a home of today's formats, made by the running product and cut off in mid-work.

python -m tests.formats.make

Run it whenever a format's number rises. The archives of released formats are never made again or removed.
"""

import contextlib
import gzip
import io
import json
import signal
import sqlite3
import tarfile
import tempfile
from pathlib import Path

from coordinator.local import open_store
from coordinator.store.database import MIGRATIONS
from coordinator.store.deleting import ask_for_scrub
from protocol.home import Home
from runner.journal import VERSION
from tests.support.git import repository
from tests.support.stack import Stack, until
from tests.support.telegram import TOKEN, BotApi, Phone

HOMES = Path(__file__).with_name("homes")
TODAY = HOMES / f"database-{len(MIGRATIONS)}.journal-{VERSION}.tar.gz"
DATABASES = ("otagh.db", "state/runner/journal.db")
FILES = ("state/cli.json", "state/coordinator/**/*", "state/runner/identity.json", "state/room-files/*/*")
MEMORIES = "state/runner/sessions/*/*/*.jsonl"  # the scripted engine's
PROJECTS = ("api", "web", "db")
PASSWORD, SECRET, CONTENT = "a password for tests", "a secret for tests", b"a file\0of bytes"
PLACE = "/srv/example"

# What no restart, and no passing of time, may change.
ROUTES = (
    *(f"rooms/{room}/{part}" for room in ("past", "chat.api") for part in ("messages", "turns")),
    *("rooms/past", "rooms/past/cards", "rooms/past/search?q=کتاب", "rooms/old", "rooms/held/turns"),
    *("rooms/apart/turns", "rooms/apart"),
    *("staff", "inbox", "projects/api/tasks", "projects/web/tasks", "projects/api/secrets"),
)


def tool(name, **arguments):
    return {"tool": f"mcp__room__{name}", "input": arguments}


def upload(stack, name):
    return stack.api.post("/api/rooms/past/files", params={"name": name}, content=CONTENT).json()["id"]


def finished_work(stack):
    request = tool("request_run", tool="Bash", action="migrate", reason="it is due")
    proposal = tool("propose_task", title="Tidy", description="Tidy up")
    usage = {"usage": {"input": 9, "output": 2, "cache_read": 5, "cache_write": 1, "cost": 0.01}}
    stack.script(
        {"handle": "web", "when": "has Go", "steps": [{"say": "Migrated."}]},
        {"handle": "web", "steps": [request, proposal, proposal, {"say": "Asked."}]},
        {"when": r"break it\n\[Your", "steps": [{"say": "Half"}, {"fail": "the model is overloaded"}]},
        {"when": "remember", "steps": [usage, {"quota": 0.5}, {"say": "@web کتاب را ببین"}]},
    )
    stack.room("past", "api", "web", topic="موضوع", rules="Be brief.", budget_cost=5.0)
    panel = stack.panel()
    stack.call("PATCH", "rooms/past/members/web", role="the shop", model="opus", effort="high")
    stack.call("PUT", "projects/api/secrets/TOKEN", value=SECRET)
    stack.call("POST", "projects", name="cloud")
    staff = stack.staff("sara", rooms=["past"])
    stack.call("POST", "staff", name="gone")
    stack.call("DELETE", "staff/gone")
    panel.put("/api/me/password", json={"password": PASSWORD}).raise_for_status()

    stack.ask("@api remember the number 4711", "past", files=[upload(stack, "نمودار.png")], key="first")
    run, task, _ = stack.get("rooms/past/cards")
    stack.call("POST", f"cards/{run['id']}/go")
    panel.post(f"/api/cards/{task['id']}/decision", json={"choice": "record"}).raise_for_status()
    stack.settle("past")
    staff.post("/api/rooms/past/messages", json={"text": "@api break it", "reply_to": 1}).raise_for_status()
    stack.settle("past")
    stack.call("PATCH", "rooms/past", moderator="api")
    panel.put("/api/rooms/past/full", json={"on": True}).raise_for_status()
    panel.put("/api/rooms/past/read", json={"seq": 2}).raise_for_status()
    stack.ask("hello", "chat.api")
    stack.call("POST", "projects/api/tasks", title="Count", description="Count the rows")
    stack.settle("tasks.api")
    stack.room("old", "db")
    stack.ask("@db hello", "old")
    stack.call("PATCH", "rooms/old", archived=True)
    until(lambda: not stack.get("rooms/old")["stopping"])
    repository(stack.project("db"), {"schema.sql": "-- empty\n"})
    stack.call("POST", "rooms", name="apart", members=[{"project": "db", "worktree": True}])
    edit = {"tool": "Write", "input": {"file_path": "schema.sql", "content": "-- جدول\n"}}
    (stack.folder / "script.json").rename(stack.folder / "script.kept")
    stack.script({"steps": [edit, {"say": "Edited."}]})
    stack.ask("@db edit the schema", "apart")
    (stack.folder / "script.kept").replace(stack.folder / "script.json")
    stack.room("held", "api", "web", depth_cap=1)
    stack.ask("@api remember to ask", "held")
    return {"staff": staff.headers["authorization"].split()[1], "unsent": upload(stack, "unsent.txt")}


def away_from_the_panel(stack):
    """A paused schedule, a webhook, and a linked chat that has been sent a card."""
    stack.call("PUT", "services", allowed=["ntfy"])
    stack.script({"steps": [tool("request_run", tool="Bash", action="deploy", reason="it is ready")]})
    stack.room("away", "db")
    schedule = stack.call("POST", "rooms/away/schedules", cron="@daily", text="@db check")
    stack.call("PATCH", f"schedules/{schedule['id']}", paused=True)
    stack.call("POST", "rooms/away/webhooks", text="@db look")
    with BotApi() as telegram:
        stack.call("PUT", "telegram", token=TOKEN, api_url=telegram.url)
        Phone(telegram, 1).link(stack.api)
        stack.ask("@db deploy", "away")
        until(lambda: stack.sql("SELECT need FROM notices"))
    # Nothing listens on port 1, so a test that opens this home reaches nobody.
    stack.sql("UPDATE bots SET body = json_set(body, '$.api_url', 'http://127.0.0.1:1')")


def unfinished_work(stack):
    """In `main`, api has a reply that is not acknowledged, web is in mid-turn, and db's call waits."""
    stack.room("deleted", "db")
    stack.ask("@db hello", "deleted")
    stack.room("stopped", "db")
    stack.ask("@db hello", "stopped")
    look = {"tool": "Bash", "input": {"command": "true"}}
    stack.script(
        *(
            {
                "handle": h,
                "steps": [{"say": "First"}, {"wait": str(stack.gate(h))}, look, {"say": "First\n\nlast"}],
            }
            for h in PROJECTS
        )
    )
    stack.say("@api @web work")
    with contextlib.closing(sqlite3.connect(stack.home / DATABASES[1])) as journal:

        def count(rows):
            return journal.execute(f"SELECT count(DISTINCT run) FROM {rows}").fetchone()[0]

        until(lambda: count("progress") == 2)
        stack.end("coordinator", signal.SIGKILL)
        stack.gate("api").touch()
        until(lambda: count("progress") == 1)
    stack.end("runner", signal.SIGKILL)
    stack.start_coordinator()
    stack.say("@db when you are back")
    stack.say("@db never mind this", "stopped")
    stack.call("POST", "rooms/stopped/stop")
    stack.call("POST", "rooms/stopped/withdraw", key="never sent")


def unfinished_deletions(stack):
    """The runner has yet to erase a deleted room's session, and the database has yet to be scrubbed."""
    stack.call("DELETE", "rooms/deleted")
    stack.call("DELETE", f"rooms/stopped/messages/{stack.say('a slip', 'stopped')['seq']}")
    with open_store(Home(stack.home)) as store:
        store.database.transact(ask_for_scrub)


def pack(stack, expected):
    """The archive, with the scratch folder's name replaced."""
    home, scratch = stack.home, str(stack.folder)
    with contextlib.closing(sqlite3.connect(home / DATABASES[0], isolation_level=None)) as database:
        for table in ("projects", "secrets"):
            database.execute(f"UPDATE {table} SET body = replace(body, ?, ?)", (scratch, PLACE))
    for name in DATABASES:
        with contextlib.closing(sqlite3.connect(home / name)) as database:
            database.execute("VACUUM")
    found = [
        path for pattern in (*DATABASES, *FILES) for path in sorted(home.glob(pattern)) if path.is_file()
    ]
    contents = {path.relative_to(home): path.read_bytes() for path in found}
    contents |= {
        p.relative_to(home): p.read_text().replace(scratch, PLACE).encode() for p in home.glob(MEMORIES)
    }
    contents["expected.json"] = json.dumps(expected, ensure_ascii=False, indent=1).encode()
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        for name, data in contents.items():
            assert stack.folder.name.encode() not in data, f"{name} holds a path"
            entry = tarfile.TarInfo(str(name))
            entry.size, entry.mode = len(data), 0o600
            archive.addfile(entry, io.BytesIO(data))
    return gzip.compress(packed.getvalue(), mtime=0)


def main():
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        with Stack(Path(folder).resolve(), PROJECTS) as stack:
            expected = finished_work(stack)
            away_from_the_panel(stack)
            unfinished_work(stack)
            unfinished_deletions(stack)
            expected["answers"] = {
                route: stack.api.get(f"/api/{route}").raise_for_status().json() for route in ROUTES
            }
        HOMES.mkdir(exist_ok=True)
        TODAY.write_bytes(pack(stack, expected))
    print(f"{TODAY.name}: {TODAY.stat().st_size} bytes")


if __name__ == "__main__":
    main()
