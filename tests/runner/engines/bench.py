"""An engine behind its port, with no runner around it."""

import queue
import sys
import uuid
from contextlib import closing
from functools import partial
from pathlib import Path

import msgspec

from actors.engine import Exited, Finished, Launch, Ready, SetAside, Spent, ToolBegan, Wrote
from runner.engines import start_engine
from runner.engines.site import Site
from runner.launcher import BRIDGE
from runner.tools import ToolServer
from tests.support.engines import ROOM_CLAUDE, clean_env, scripted_command, witnessed, write_script
from tests.support.loop import LoopThread
from tests.support.model_api import ModelApi


class OnLoop:
    """Stands for an object whose methods may be called only on its loop."""

    def __init__(self, loop, real):
        self._loop, self._real = loop, real

    def __getattr__(self, name):
        found = getattr(self._real, name)
        return partial(self._loop.do, found) if callable(found) else found


class Driven:
    """An engine, and every event that it has emitted."""

    def __init__(self, loop, name, launch, site):
        self.events = []
        self._queue = queue.SimpleQueue()
        self.engine = OnLoop(loop, loop.do(start_engine, name, launch, site, self._queue.put))

    def next(self, kind):
        while True:
            self.events.append(event := self._queue.get(timeout=60))
            if isinstance(event, kind):
                return event
            assert not isinstance(event, Exited), event

    def all(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def send(self, prompt):
        self.engine.send(run := uuid.uuid4().hex, prompt)
        return run

    def turn(self, prompt):
        run = self.send(prompt)
        end = self.next(Finished)
        assert end.run == run
        return end

    def reply(self, run):
        """The last text that the run wrote."""
        passages = [""]
        for event in self.all(Wrote | SetAside):
            if event.run == run and isinstance(event, SetAside):
                passages.append("")
            elif event.run == run:
                passages[-1] += event.text
        return next(filter(None, reversed(passages)), "")

    def calls(self):
        return [f"{call.tool} {call.subject}".strip() for call in self.all(ToolBegan)]

    def usage(self, end):
        """All that the run has spent, while it ran and at its end."""
        return sum((each.usage for each in self.all(Spent) if each.run == end.run), end.usage)

    def ask(self, prompt):
        end = self.turn(prompt)
        assert end.outcome == "done", end
        return self.reply(end.run)

    def close(self):
        self.engine.close()
        return (self.all(Exited) or [self.next(Exited)])[0]


class Bench:
    """A project, a home and a session, for either engine."""

    engine = "claude"
    serve = ModelApi
    readers = frozenset({"Read"})
    other_model = ("claude-sonnet-5-6", "low")  # with an effort

    def __init__(self, root, kind, stack):
        self.root, self.kind, self._stack = root, kind, stack
        self.loop = stack.enter_context(closing(LoopThread()))
        self.folder = root / "project"
        self.folder.mkdir()
        self.home = root / "home"
        self.script_file = root / "script.json"
        self.script()
        self.session = str(uuid.uuid4())
        self.api = stack.enter_context(self.serve(self.script_file))
        self.site = Site(
            command=[str(ROOM_CLAUDE)] if kind == "claude" else self.scripted(),
            folder=self.folder,
            env=clean_env(self.home, self.api),
            scratch=root / "otagh/state/runner/session",
            files=root / "otagh/state/room-files/main",
            hidden=[root / "otagh"],
            secret_patterns=[],
            tools=None,
            tools_env={},
        )

    def scripted(self, misbehave=None):
        return scripted_command(self.script_file, witness=self.root / "witness", misbehave=misbehave)

    def script(self, *steps, **rules):
        """Each keyword is a pattern with its steps; `steps` answer any other prompt."""
        named = [{"when": when, "steps": each} for when, each in rules.items()]
        write_script(self.script_file, [*named, {"steps": list(steps) or [{"say": "ok"}]}])

    def change(self, **fields):
        self.site = msgspec.structs.replace(self.site, **fields)

    def add_room_tools(self):
        server = Path(__file__).with_name("room_server.py")
        self.change(tools=[sys.executable, "-I", "-S", str(server)], tools_env={"CREDENTIAL": "cred-4711"})

    def add_readers(self):
        """The runner's own tools, within the boundary, as the launcher gives them to a consultative turn."""
        server = self.loop.do(ToolServer, self.root / "readers.sock", None)
        self._stack.callback(self.loop.do, server.close)
        self.change(
            tools=BRIDGE,
            tools_env=server.grant("session", self.site.boundary(), read_history=None, upload=None),
        )

    def launch(self, mode="authorised", *, resume=False, model=None, effort=None, brief="Be brief."):
        brief = f"You are @api, a terminal. {brief}"
        launch = Launch("main", self.session, "room", "api", "api", mode, brief, resume, model, effort)
        driven = Driven(self.loop, self.engine, launch, self.site)
        self._stack.callback(driven.close)
        return driven

    def start(self, *args, **options):
        driven = self.launch(*args, **options)
        driven.next(Ready)
        return driven

    def last_seen(self):
        """The brief, tools, model and effort of the latest run, as the model or the witness saw them."""
        if self.kind == "scripted":
            return witnessed(self.root / "witness")[-1]
        request = self.api.requests[-1]
        return {
            "brief": request.system,
            "tools": request.tools,
            "model": request.model,
            "effort": request.effort,
        }
