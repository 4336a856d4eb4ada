"""The room actor. Each message goes to one part of the room, and ends in one commit and its effects."""

import math
from collections.abc import Callable
from typing import Any, get_args

from actors.actor import Actor, Address, Alarm, World
from actors.grants import GrantResult, Recount, reset_grantors
from actors.kinds import ProjectRoom
from actors.ports import Ports
from actors.room import commands
from actors.room.assembly import RoomParts
from actors.room.slow_work import SlowWorkDone
from actors.rules.rights import sees
from actors.workspace import WorkspaceFree
from protocol import frames
from protocol.errors import Conflict, Forbidden, NotFound, Refusal

IDLE = 300  # seconds without a message, after which a room with no work unloads

Handlers = dict[type, Callable[..., object]]

_NO_SIGN_OF_USE = (Alarm, commands.Recheck, commands.RunnerBack)


class RoomActor(Actor):
    def __init__(self, world: World, address: Address, ports: Ports) -> None:
        super().__init__(world, address)
        self._ports = ports
        self._idle_at = 0.0
        self._alarm_at: float | None = None
        self._next_deadline = 0.0

    def load(self) -> None:
        self.parts = parts = RoomParts(self.address.name, self.world, self._ports)
        self._commands_of_commanders: Handlers = {
            commands.Post: parts.talking.post,
            commands.WithdrawMessage: parts.talking.withdraw_message,
            commands.Fire: parts.firing.fire,
            commands.SendNow: parts.steering.send_waiting_calls_now,
            commands.GoForTurn: parts.unblocking.give_go,
            commands.EndBlockingWork: parts.unblocking.end_blocking_work,
            commands.Stop: parts.stopping.stop,
            commands.Withdraw: parts.stopping.withdraw,
            commands.Abandon: parts.stopping.abandon,
            commands.Continue: parts.resuming.press_continue,
            commands.Retry: parts.resuming.retry,
            commands.DecideRun: parts.questions.go_or_no,
            commands.AnswerQuestion: parts.questions.answer,
            commands.DecideTask: parts.deciding.person_decides_task,
            commands.TakeOver: parts.takeovers.take_over,
            commands.HandBack: parts.takeovers.hand_back,
            commands.AddTask: parts.tasks.add,
            commands.AssignTask: parts.tasks.assign,
            commands.RetryTask: parts.tasks.retry,
            commands.CancelTask: parts.tasks.cancel,
        }
        self._commands_of_owner: Handlers = {
            commands.Configure: parts.managing.configure,
            commands.SetFull: parts.managing.set_full_authority,
            commands.AddMember: parts.managing.add_member,
            commands.SetMember: parts.managing.set_member,
            commands.ResetMember: parts.managing.reset_member,
            commands.RemoveMember: parts.managing.remove_member,
        }
        # These need no right to command, and work in an archived room too.
        self._deletions_by_writers: Handlers = {
            commands.DeleteMessage: parts.deleting.delete_message,
            commands.DeleteFile: parts.deleting.delete_file,
        }
        self._deletions_by_owner: Handlers = {
            commands.DeleteTask: parts.deleting.delete_task,
            commands.DeleteRoom: parts.deleting.delete_room,
            commands.LeaveProject: parts.deleting.leave_project,
        }
        self._frames_only_shown: Handlers = {
            frames.Progress: parts.running.hear_progress,
            frames.Status: parts.members.show_status,
        }
        self._frames: Handlers = {
            frames.Began: parts.running.hear_began,
            frames.Activity: parts.activity.hear,
            frames.Ended: parts.running.hear_ended,
            frames.Steered: parts.steering.hear_steered,
            frames.JobsEnded: parts.unblocking.hear_jobs_ended,
            frames.Vacancy: parts.running.hear_vacancy,
            frames.Stopped: parts.stop_orders.confirm,
            frames.ToolCall: parts.tools.hear_call,
            frames.NeedsPerson: parts.questions.hear_request,
            frames.NoLongerNeedsPerson: parts.questions.hear_request_dropped,
            **dict.fromkeys(get_args(frames.AnyReport), parts.reviewing.hear_report),
        }
        self._messages_from_within: Handlers = {
            GrantResult: parts.starting.hear_result,
            WorkspaceFree: parts.starting.hear_workspace_free,
            Recount: parts.watching.hear_recount,
            commands.RunnerBack: self._hear_runner_back,
            commands.Recheck: lambda _: parts.watching.recheck(),
            commands.ReadLive: lambda _: commands.Live(parts.drafts.by_turn(), dict(parts.members.statuses)),
            Alarm: lambda _: None,
        }
        parts.watching.recover()
        self._settle()

    def on_receive(self, message: Any) -> object:
        if self.loaded or self._exists():
            return super().on_receive(message)
        self._answer_for_deleted_room(message)
        return None

    def _exists(self) -> bool:
        name, ports = self.address.name, self._ports
        if project_room := ProjectRoom.named(name):
            return project_room.project in ports.directory.projects
        return ports.store.room(name) is not None

    def _answer_for_deleted_room(self, message: object) -> None:
        """Mail that was on its way when the room was deleted must leave nobody waiting."""
        match message:
            case commands.Command() | commands.ReadLive():
                raise NotFound("there is no room {room}", code="no-room", room=self.address.name)
            case commands.FromRunner(runner, frames.Ended(run=run)):
                self._ports.link.send(runner, frames.Ack(run))
            case commands.FromRunner(runner, frames.Activity(run=run, totals=totals)):
                self._ports.link.send(runner, frames.Stored(run, totals.frames))
            case GrantResult() | Recount():
                reset_grantors(self.world, self.address.name, self.world.tell)

    def handle(self, message: Any) -> object:
        if type(message) is SlowWorkDone:
            message = self.parts.slow_work.resume(message)
        elif later := self.parts.slow_work.postpone(message):
            return later
        now = self.parts.work.now = self.world.now()
        if not isinstance(message, _NO_SIGN_OF_USE):
            self._idle_at = now + IDLE
        elif isinstance(message, Alarm):
            self._alarm_at = None
        # Deadlines come before the message, so that an overdue card has expired even if the alarm is late.
        if now >= self._next_deadline:
            self._settle()
        elif self._alarm_at is None:  # set now, because a refused command skips the rest
            self._set_alarm()

        result = None
        if isinstance(message, commands.FromRunner):
            frame = message.message
            if show := self._frames_only_shown.get(type(frame)):
                return show(message.runner, frame)
            self._frames[type(frame)](message.runner, frame)
        elif isinstance(message, commands.Command):
            result = self._obey(message)
        else:
            result = self._messages_from_within[type(message)](message)
        if isinstance(message, commands.DeleteRoom):
            self.loaded = False  # so the actor ends, or loads a later room of the same name
        self._settle()
        return result

    def _hear_runner_back(self, back: commands.RunnerBack) -> None:
        self.parts.watching.hear_runner_back(back)
        self.parts.steering.offer_again()

    def _obey(self, command: commands.Command) -> object:
        parts = self.parts
        if delete := self._deletions_by_writers.get(type(command)):
            return delete(command)
        if delete := self._deletions_by_owner.get(type(command)):
            if not self._ports.directory.people[command.by].owner:
                raise Forbidden("only the owner may delete that", code="owner-deletes")
            return delete(command)
        owners_handler = self._commands_of_owner.get(type(command))
        self._check_right(command, needs_owner=owners_handler is not None)
        try:
            result = (owners_handler or self._commands_of_commanders[type(command)])(command)
        except Refusal as refusal:
            if parts.work.has_changes:
                raise RuntimeError("refused after a change") from refusal
            raise
        if owners_handler:
            parts.settings.show_again()
            parts.watching.recheck()
        return result

    def _check_right(self, command: commands.Command, needs_owner: bool) -> None:
        """The right is judged here, in the room's own order of events, whatever the API has checked."""
        person, room = self._ports.directory.people[command.by], self.parts.settings.current
        if needs_owner and not person.owner:
            raise Forbidden("only the owner changes a room and its members", code="owner-changes-rooms")
        if not (person.owner or person.commands):
            raise Forbidden(
                "you may read this room, but have no right to command its terminals", code="reads-room-only"
            )
        if not sees(person, room, (member.project for member in self.parts.members)):
            raise Forbidden("you no longer have access to this room", code="room-access-lost")
        if room.archived and not isinstance(
            command, commands.Configure | commands.Abandon | commands.HandBack
        ):
            raise Conflict(
                "{room} is archived: reopen it with `otagh room archive {room} --undo`",
                code="room-is-archived",
                room=room.name,
            )

    def _settle(self) -> None:
        """Start what can start now, commit, and see when the room must next wake by itself."""
        parts = self.parts
        parts.watching.act_on_deadlines()
        parts.steering.review()
        parts.asking.review()  # first, so that an asker gets the place that its answerer has just left
        if parts.questions.awaited:
            parts.questions.settle()
        parts.starting.advance()
        parts.asking.review()  # again, because a brake may have held a question just now
        parts.work.commit()
        self._next_deadline = min(parts.watching.next_deadline(), parts.asking.next_deadline)
        if parts.questions.awaited:
            self._next_deadline = min(self._next_deadline, parts.questions.next_deadline)
        self._set_alarm()

    def _set_alarm(self) -> None:
        wanted = self._next_deadline
        if self.parts.work.now < self._idle_at < wanted:
            wanted = self._idle_at
        # An alarm that rings early only sets the next, which is cheaper than moving it at every message.
        if wanted < (self._alarm_at or math.inf):
            self._alarm_at = wanted
            self.world.alarm(self.address, wanted)

    @property
    def finished(self) -> bool:
        parts = self.parts
        if parts.work.now < self._idle_at or parts.turns.queued or parts.turns.running:
            return False
        return not any(map(parts.members.is_shown_alive, parts.members))

    def describe(self) -> tuple[str, dict[str, Any]]:
        if not self.loaded:
            return "loading", {}
        turns = self.parts.turns
        counts = {"queued": len(turns.queued), "held": len(turns.held), "running": len(turns.running)}
        totals = {"cards": len(self.parts.cards.pending), "messages": self.parts.transcript.last_seq}
        return "active" if any(counts.values()) else "quiet", counts | totals
