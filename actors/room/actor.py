"""The room actor: one message in, one commit, then the effects."""

from collections.abc import Callable
from typing import Any

from actors.actor import Actor, Address, Alarm, World
from actors.grants import Answer, Recount
from actors.ports import Ports
from actors.project import Free
from actors.room import (
    cards,
    commands,
    resuming,
    running,
    settings,
    starting,
    stopping,
    talking,
    tasks,
    tools,
    watching,
)
from actors.room.state import RoomState
from actors.rules.rights import sees
from protocol import frames
from protocol.errors import Conflict, Forbidden, Refusal

IDLE = 300  # seconds without a message, after which a room with no work unloads

Handlers = dict[type, Callable[..., object]]

_BY_COMMANDER: Handlers = {
    commands.Post: talking.post,
    commands.Stop: stopping.stop,
    commands.Abandon: stopping.abandon,
    commands.Continue: resuming.carry_on,
    commands.Retry: resuming.retry,
    commands.DecideRun: cards.person_decides_run,
    commands.DecideTask: cards.person_decides_task,
    commands.AddTask: tasks.add,
    commands.AssignTask: tasks.assign,
    commands.RetryTask: tasks.retry,
    commands.CancelTask: tasks.cancel,
}
_BY_OWNER: Handlers = {
    commands.Configure: settings.configure,
    commands.SetFull: settings.set_full,
    commands.AddMember: settings.add_member,
    commands.SetMember: settings.set_member,
    commands.ResetMember: settings.reset_member,
    commands.RemoveMember: settings.remove_member,
}
_FROM_RUNNER: Handlers = {
    frames.Began: running.began,
    frames.Progress: running.progressed,
    frames.Status: running.status,
    frames.Vacancy: running.vacancy,
    frames.Ended: running.ended,
    frames.Stopped: stopping.confirmed,
    frames.ToolCall: tools.called,
}
_FROM_WITHIN: Handlers = {
    Answer: starting.answered,
    Free: starting.project_free,
    Recount: watching.recount,
    commands.Recheck: watching.recheck,
    commands.RunnerBack: watching.runner_back,
    commands.Look: lambda room, _: commands.Live(dict(room.drafts), dict(room.statuses)),
    Alarm: lambda room, _: None,
}
_ONLY_SHOWN = (frames.Progress, frames.Status, frames.Began)


class RoomActor(Actor):
    def __init__(self, world: World, address: Address, ports: Ports) -> None:
        super().__init__(world, address)
        self.ports = ports
        self.room: RoomState | None = None
        self.idle_at = 0.0
        self.wakes_at = 0.0

    def load(self) -> None:
        self.room = RoomState(self.address, self.world, self.ports)
        watching.recover(self.room)
        watching.keep_time(self.room)
        self._settle(self.room)

    def handle(self, message: Any) -> object:
        room = self.room
        assert room
        room.now = self.world.now()
        if not isinstance(message, Alarm | commands.Recheck | commands.RunnerBack):
            self.idle_at = room.now + IDLE
        if isinstance(message, Alarm):
            self.wakes_at = 0.0
        # Before the message, so that a card whose time is up is expired whether or not the alarm has rung.
        watching.keep_time(room)
        if room.changed:
            self._settle(room)
        elif not self.wakes_at:  # now, since a refusal skips the rest
            self._set_alarm(room)
        if isinstance(message, commands.FromRunner):
            _FROM_RUNNER[type(message.message)](room, message.runner, message.message)
            if isinstance(message.message, _ONLY_SHOWN) and not room.changed:
                self._set_alarm(room)
                return None
            result = None
        elif isinstance(message, commands.Command):
            result = _obey(room, message)
        else:
            result = _FROM_WITHIN[type(message)](room, message)
            watching.keep_time(room)  # a runner may be reported long after it fell silent
        self._settle(room)
        return result

    def _settle(self, room: RoomState) -> None:
        starting.advance(room)
        room.commit()
        self._set_alarm(room)

    def _set_alarm(self, room: RoomState) -> None:
        wanted = [at for at in (*watching.deadlines(room), self.idle_at) if at > room.now]
        # An alarm that rings early only sets the next, which is cheaper than moving it at every message.
        if wanted and (not self.wakes_at or min(wanted) < self.wakes_at):
            self.wakes_at = min(wanted)
            self.world.alarm(self.address, self.wakes_at)

    @property
    def finished(self) -> bool:
        room = self.room
        assert room
        working = room.in_state("queued", "running") or room.asking
        alive = any(map(room.shows_alive, room.statuses))
        return room.now >= self.idle_at and not working and not alive

    def describe(self) -> tuple[str, dict[str, Any]]:
        if not (room := self.room):
            return "loading", {}
        states = [turn.state for turn in room.turns.copy().values()]
        details = {state: states.count(state) for state in ("queued", "held", "running")}
        return "active" if states else "quiet", {
            **details,
            "cards": len(room.cards),
            "messages": room.tally.seq,
        }


def _obey(room: RoomState, command: commands.Command) -> object:
    """The right is judged here, in the room's own order of events, whatever the edge has checked."""
    person = room.directory.people[command.by]
    if type(command) in _BY_OWNER:
        if not person.owner:
            raise Forbidden("only the owner changes a room and its members")
    elif not (person.owner or person.commands):
        raise Forbidden("you may read this room, but have no right to command its terminals")
    elif not sees(person, room.settings, (member.project for member in room.members.values())):
        raise Forbidden("you no longer have access to this room")
    if room.settings.archived and not isinstance(command, commands.Configure | commands.Abandon):
        raise Conflict(f"{room.name} is archived: reopen it with `otagh room archive {room.name} --undo`")
    try:
        result = (_BY_COMMANDER.get(type(command)) or _BY_OWNER[type(command)])(room, command)
    except Refusal as refusal:
        if room.changed:
            raise RuntimeError("refused after a change") from refusal
        raise
    if type(command) in _BY_OWNER:
        room.save(room.settings)  # tells those who watch to look at the room, and at their access, again
        watching.recheck(room)
    return result
