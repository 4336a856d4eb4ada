"""The coordinator's actors on a virtual clock and a real store, with the test playing the runner."""

from functools import partial

import msgspec

from actors.actor import Address
from actors.chain import Chain
from actors.ports import Ports
from actors.records import Room, Tally
from actors.room import commands
from actors.room.actor import RoomActor
from actors.room.settings import TEMPLATE, changed, new_member
from actors.workspace import Workspace
from coordinator.directory import Directory
from coordinator.store.database import Database
from coordinator.store.store import Store
from protocol import frames
from tests.support.world import VirtualWorld

PROJECTS = ("api", "web", "db", "lead", "ops")


class Rig:
    """Every project is on the runner `box`, which confirms each Stop at once while it is online."""

    def __init__(self, folder, plan="pro"):
        self.database = Database(folder / "otagh.db")
        self.store = Store(self.database)
        self.plan = plan
        self.sent = []
        self.offline = {}
        self.confirming = True
        self._boot(1_800_000_000.0)
        self.directory.add_person("owner", owner=True)
        self.enrol("box", *PROJECTS)

    def _boot(self, now):
        self.directory = Directory(self.store, self.plan, bytes(32))
        ports = Ports(self.store, self.directory, self, self)
        factories = {
            "chain": partial(Chain, store=self.store),
            "project": partial(Workspace, store=self.store, directory=self.directory),
        }
        self.world = VirtualWorld({"room": partial(RoomActor, ports=ports), **factories}, now)

    def restart(self):
        """All that is not on disk is lost."""
        ids = self.world._ids
        self._boot(self.world.clock)
        self.world._ids = ids
        for room in self.store.rooms_with_work():
            self.world.tell(Address("room", room), commands.Recheck())
        self.world.run()

    # The ports

    def send(self, runner, frame):
        if runner in self.offline:
            return
        self.sent.append(frames.decode(frames.encode(frame), frames.ToRunner))
        if isinstance(frame, frames.Stop) and self.confirming:
            for run in frame.runs:
                self._tell(frames.Ended(frame.room, frame.session, run, "interrupted", True), runner)
            self._tell(frames.Stopped(frame.room, frame.session, frame.epoch), runner)

    def silent_since(self, runner):
        return self.offline.get(runner)

    def committed(self, tally, records):
        pass

    def worked(self, turn, entries):
        pass

    def streamed(self, room, subject, frame):
        pass

    # The runner

    def enrol(self, runner, *projects, rooms=True, journal="first"):
        self.directory.set_runner_key(runner, f"key of {runner}")
        offer = frames.Offer(
            [frames.Offered(name, f"/srv/{name}", "claude", ["steer"]) for name in projects], rooms, True
        )
        self.directory.offered(runner, offer, journal)

    def disconnect(self, runner="box"):
        self.offline[runner] = self.world.clock
        self.tell_rooms(commands.Recheck())

    def reconnect(self, runner="box"):
        del self.offline[runner]
        self.tell_rooms(commands.RunnerBack(runner))

    def tell_rooms(self, message):
        for address in self.world.running("room"):
            self.world.tell(address, message)
        self.world.run()

    def _tell(self, frame, runner):
        self.world.tell(Address("room", frame.room), commands.FromRunner(runner, frame))

    def hear(self, frame, runner="box"):
        self._tell(frame, runner)
        self.world.run()

    def frames(self, kind):
        return [frame for frame in self.sent if isinstance(frame, kind)]

    def start(self, handle, room="main"):
        """The last `Start` that this member was sent."""
        return [frame for frame in self.frames(frames.Start) if (frame.handle, frame.room) == (handle, room)][
            -1
        ]

    def reply(self, handle, text="", room="main", outcome="done", reached=True, **more):
        start = self.start(handle, room)
        self.hear(frames.Ended(room, start.session, start.run, outcome, reached, text, **more))

    def refuse(self, handle, rule, room="main", reason=""):
        self.reply(handle, room=room, outcome="refused", reached=False, rule=rule, reason=reason)

    def use(self, handle, name, /, room="main", id=None, **arguments):
        """A room tool, in this member's last turn. Returns the `ToolResult`."""
        start = self.start(handle, room)
        self.hear(frames.ToolCall(room, start.session, start.run, id or self.world.new_id(), name, arguments))
        return self.frames(frames.ToolResult)[-1]

    def request(self, handle, room="main"):
        """File a run request. Returns its card's id."""
        assert not self.use(handle, "request_run", room, tool="Bash", action="migrate", reason="needed").error
        return self.cards(room)[-1].id

    def propose(self, handle, room="main"):
        assert not self.use(handle, "propose_task", room, title="Tidy", description="Tidy up").error
        return self.cards(room)[-1].id

    def wake(self, handle, mode="authorised", room="main"):
        """The engine begins a turn by itself. Returns the `Began`."""
        start = self.start(handle, room)
        began = frames.Began(room, start.session, self.world.new_id(), frames.Own(mode, start.epoch))
        self.hear(began)
        return began

    def finish(self, began, text="", **more):
        self.hear(
            frames.Ended(began.room, began.session, began.run, "done", True, text, own=began.own, **more)
        )

    # People

    def room(self, name, *specs, **settings):
        """A spec is a project, or HANDLE=PROJECT."""
        members = {}
        for spec in specs:
            handle, _, project = spec.rpartition("=")
            member = new_member(name, commands.NewMember(project, handle or None), members, self.directory)
            members[member.handle] = member
        full = settings.pop("full", False)
        room = Room(name=name, title=name, rules=TEMPLATE)
        room = changed(room, msgspec.convert(settings, commands.RoomChanges), members, self.directory)
        self.store.commit([room, Tally(room=name), *members.values()])
        if full:
            self.do(commands.SetFull, True, room=name)

    def staff(self, name, commands=True, projects=PROJECTS, room="main"):
        self.directory.add_person(name, commands=commands, projects=list(projects))
        self.set(room, staff=[*self.store.room(room).staff, name])

    def change_staff(self, name, **rights):
        self.directory.change_staff(name, **rights)
        self.tell_rooms(commands.Recheck())

    def do(self, command, *values, by="owner", room="main"):
        return self.world.ask(Address("room", room), command(by, *values))

    def say(self, text, *more, by="owner", room="main"):
        return self.do(commands.Post, text, *more, by=by, room=room)

    def set(self, room="main", **settings):
        self.do(commands.Configure, msgspec.convert(settings, commands.RoomChanges), room=room)

    # What is on disk

    def turns(self, room="main"):
        return self.store.turns(room, None, 10_000)

    def turn(self, handle, room="main"):
        return [turn for turn in self.turns(room) if turn.member == handle][-1]

    def states(self, room="main"):
        return [(turn.member, turn.state) for turn in self.turns(room)]

    def running(self, room="main"):
        return [turn.member for turn in self.turns(room) if turn.state == "running"]

    def cards(self, room="main"):
        return self.store.cards(room, None, 10_000)

    def messages(self, room="main"):
        return list(self.store.messages_after(room, 0))

    def lines(self, room="main"):
        """The keys of the system lines."""
        return [message.line.key for message in self.messages(room) if message.line]

    def steps(self, room="main"):
        return self.store.tally(room).steps

    def _workspace_of(self, turn):
        worktree = turn.run.worktree
        return (
            f"{turn.project}/{turn.room}/{worktree}"
            if worktree
            else self.directory.workspace_of(turn.project)
        )

    def check(self):
        """What must hold whenever no mail is in flight."""
        running = [turn for turn in self.store.live_turns() if turn.state == "running"]
        for address, actor in self.world.actors.items():
            if address.kind == "chain":
                assert actor.places <= {turn.run.id for turn in running if turn.lead.chain == address.name}
            elif address.kind == "project":
                taken_over = {member.session for member in self.store.members_taken_over_in(address.name)}
                assert set(actor.executing) == taken_over | {
                    turn.run.id
                    for turn in running
                    if turn.mode == "authorised" and self._workspace_of(turn) == address.name
                }
            else:
                live = actor.parts.turns.live()
                for turn in live:
                    turn.validate()
                    assert not turn.request
                on_disk = {turn.id: turn.story for turn in self.store.live_turns(address.name)}
                assert {turn.id: turn.story for turn in live} == on_disk
        for turn in self.store.live_turns():
            assert turn.story, f"{turn.member} waits, and does not say why"
