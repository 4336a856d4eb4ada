"""Deleting a message with its copies, a file, a task, or the whole room."""

from dataclasses import dataclass

from msgspec.structs import replace

from actors.deletions import MARK, Erasure, RoomDeletion, is_deleted
from actors.grants import reset_grantors
from actors.ids import chain_id
from actors.kinds import TASK_QUEUE
from actors.lines import line, reason, words
from actors.records import Card, Member, Message, Reason, Task
from actors.room.cards import Cards
from actors.room.commands import Deleted, DeleteFile, DeleteMessage, DeleteRoom, DeleteTask, LeaveProject
from actors.room.deciding import Deciding
from actors.room.managing import Managing
from actors.room.members import Members
from actors.room.queue import Queue
from actors.room.reviewing import Reviewing
from actors.room.settings import Settings
from actors.room.stopping import Stopping
from actors.room.transcript import Transcript
from actors.room.turns import Turns
from actors.room.work import UnitOfWork
from actors.turn import Turn
from protocol.errors import Forbidden, NotFound
from protocol.frames import Erase
from protocol.rules import Rule

# The key is among them so that a client that sends the message once more does not bring it back.
_KEPT_IN_A_MARK = ("room", "seq", "at", "kind", "author", "key", "chain", "recipients")


def _numbers_of_calls(turn: Turn) -> set[int]:
    return {call.seq for call in turn.calls}


@dataclass
class Deleting:
    work: UnitOfWork
    settings: Settings
    transcript: Transcript
    members: Members
    turns: Turns
    queue: Queue
    cards: Cards
    deciding: Deciding
    stopping: Stopping
    managing: Managing
    reviewing: Reviewing

    # Messages and files

    def delete_message(self, command: DeleteMessage) -> Deleted:
        """Deleting it again changes nothing, so that a client can safely repeat itself."""
        if not (message := self.transcript.message(command.seq)):
            raise NotFound(
                "{room} has no message {seq}", code="no-message", room=self.work.room, seq=command.seq
            )
        self._check_may_delete(command.by, [message])
        if is_deleted(message):
            return Deleted()
        if task := self._task_given_by(message):
            return self.delete_task(DeleteTask(command.by, task.id))
        card = self.cards.find(message.card) if message.card else None
        messages = [message, *self._lines_that_repeat(message, card)]
        readers = self._members_who_read(messages)
        for each in messages:
            self._leave_only_a_mark(each, command.by)
        tasks = []
        if card:
            tasks = [(card.project, card.task)] if card.task else []
            if card.state == "pending":
                self.deciding.expire(card)
            self.cards.erase_text(card)
        self._offer_fresh_start(readers, message.seq)
        return Deleted(readers, tasks)

    def delete_file(self, command: DeleteFile) -> Deleted:
        if not (messages := self.work.store.messages_with_file(self.work.room, command.file)):
            raise NotFound(
                "{room} has no file {id}", code="no-file", room=self.work.room, id=command.file[:80]
            )
        self._check_may_delete(command.by, messages)
        readers = self._members_who_read(messages)
        for message in messages:
            others = [file for file in message.files if file.id != command.file]
            if others or message.text.strip():
                self.transcript.rewrite(replace(message, files=others))
                self.transcript.announce(line("file-deleted", person=command.by, seq=message.seq))
            else:
                self._leave_only_a_mark(message, command.by)
        self._offer_fresh_start(readers, messages[0].seq)
        return Deleted(readers)

    def _check_may_delete(self, person: str, messages: list[Message]) -> None:
        are_their_own = all((message.kind, message.author) == ("human", person) for message in messages)
        if not (are_their_own or self.work.directory.people[person].owner):
            raise Forbidden("you can delete only what you sent yourself", code="not-your-message")

    def _lines_that_repeat(self, message: Message, card: Card | None) -> list[Message]:
        store, room = self.work.store, self.work.room
        if card:
            lines = store.messages_where(room, "line.args.card", card.id)
            if card.choice:  # the line that tells of the decision names the task's title, and not its card
                titled = store.messages_where(room, "line.args.title", card.title)
                lines += [each for each in titled if not each.card and each.seq > message.seq]
            return [each for each in lines if each.seq != message.seq]
        after = self.transcript.message(message.seq + 1)
        names_its_mentions = after and after.line and after.line.key == "unknown-handle"
        return [after] if after and names_its_mentions else []

    def _leave_only_a_mark(self, message: Message, by: str) -> None:
        mark = line(MARK, person=by)
        kept = {name: getattr(message, name) for name in _KEPT_IN_A_MARK}
        turn = message.turn if message.kind == "terminal" else None
        self.transcript.rewrite(Message(**kept, turn=turn, text=words(mark), line=mark))
        self._cancel_calls_of(message.seq, reason(Rule.DELETED, "call-deleted", person=by))
        self._forget_diffs_shown_under(message)
        answered = message.line.args["card"] if message.line and message.line.key == "answered" else ""
        if answered and (card := self.cards.find(str(answered))):
            self.cards.note_answers(card, [])
        if message.turn and (told_of := self.turns.stored(message.turn)):
            if told_of.ended and told_of.reply in (None, message.seq):
                self.turns.delete_activity(told_of)
            if message.kind == "system" and told_of.ended:
                self.turns.erase_engines_words(told_of)
            elif message.kind == "terminal" and not self.settings.kind.keeps_session:
                self.members.erase_session(told_of.current_run.runner, told_of.current_run.session)

    def _forget_diffs_shown_under(self, message: Message) -> None:
        """A turn's diff stands under its reply or, if it has none, under the message that called it."""
        turns = self.work.store.chain_turns(message.chain) if message.chain else []
        for turn in turns:
            if turn.ended and (turn.reply or turn.lead.seq) == message.seq:
                self.reviewing.forget_diff(turn)

    def _cancel_calls_of(self, seq: int, why: Reason) -> None:
        """A turn that is still on its way to the engine counts as waiting."""
        self.queue.cancel_calls(lambda _, call: call.seq == seq, why)
        for turn in list(self.turns.running.values()):
            is_only_for_this = _numbers_of_calls(turn) == {seq}
            if (
                is_only_for_this
                and not turn.current_run.reached_engine
                and (member := self.members.who_ran(turn))
            ):
                self.stopping.close_process(member, why)

    # Who may remember them

    def _members_who_read(self, messages: list[Message]) -> list[str]:
        if not self.settings.kind.keeps_session:
            return []
        return [each.handle for each in self.members if any(self._has_read(each, one) for one in messages)]

    def _has_read(self, member: Member, message: Message) -> bool:
        """Whether the member's present session was given the message, or wrote it."""
        running = [turn for turn in self.turns.running_for(member.handle) if self.members.who_ran(turn)]
        given_upto = max([member.cursor, *(turn.current_run.last_message_in_prompt for turn in running)])
        if message.seq in member.given_during_turn:
            return True
        if member.cursor_at_session_start < message.seq <= given_upto:
            return True
        if member.looked_up and member.looked_up[0] <= message.seq <= member.looked_up[1]:
            return True
        # A call is given even to a session that began after it, and a reply comes after the cursor.
        turns = self.work.store.chain_turns(message.chain) if message.chain else []
        card = self.cards.find(message.card) if message.card else None
        return any(
            turn.reply == message.seq
            or (card and card.turn == turn.id)
            or message.seq in _numbers_of_calls(turn)
            for turn in turns
            if turn.run and turn.run.session == member.session and turn.run.reached_engine
        )

    def _offer_fresh_start(self, readers: list[str], seq: int) -> None:
        if readers:
            members = ", ".join(f"@{handle}" for handle in readers)
            self.transcript.announce(line("deleted-but-read", members=members, seq=seq))

    # Tasks, each try at which is a message in the task queue

    def delete_task(self, command: DeleteTask) -> Deleted:
        if not (task := self.work.store.task(command.task)):
            return Deleted()
        self.work.drop(task)
        for attempt in self._tries_at(task):
            chain = chain_id(self.work.room, attempt.seq)
            outcome = self.work.store.messages_where(self.work.room, "chain", chain)
            for message in [attempt, *outcome]:
                self._leave_only_a_mark(message, command.by)
            for turn in self.work.store.chain_turns(chain):
                if turn.run:
                    self.members.erase_session(turn.run.runner, turn.run.session)
        if task.turn in self.turns.running:
            why = reason(Rule.DELETED, "call-deleted", person=command.by)
            self.stopping.close_process(self.members[task.project], why)
        return Deleted()

    def _tries_at(self, task: Task) -> list[Message]:
        latest = self.turns.stored(task.turn) if task.turn else None
        alike = self.work.store.messages_where(self.work.room, "text", task.text) if latest else []
        return [
            message
            for message in alike
            if latest
            and message.kind == "human"
            and message.at >= task.created
            and message.seq <= latest.lead.seq
        ]

    def _task_given_by(self, message: Message) -> Task | None:
        if self.settings.kind is not TASK_QUEUE or message.kind != "human":
            return None
        tasks = self.work.store.tasks_where("project", next(iter(self.members)).project)
        return next(
            (each for each in tasks if each.text == message.text and message in self._tries_at(each)), None
        )

    # The room, and a project that is being deleted

    def delete_room(self, command: DeleteRoom) -> Deleted:
        work, why = self.work, reason(Rule.DELETED, "room-deleted")
        for member in self.members:
            self.stopping.end_all_work(member, why)
        for turn in list(self.turns.running.values()):
            self.stopping.give_up(turn, why)
        for runner, session in work.store.sessions_of(work.room):
            self.members.erase_session(runner, session)
            work.save(Erasure(runner=runner, erase=Erase("room", work.room)))
        work.save(RoomDeletion(room=work.room))
        reset_grantors(work.world, work.room, lambda grantor, reset: work.tell(*grantor, reset))
        return Deleted(tasks=[(task.project, task.id) for task in work.store.tasks_where("room", work.room)])

    def leave_project(self, command: LeaveProject) -> None:
        """Its turns are not left to end by themselves, because the project will be gone by then."""
        for member in [member for member in self.members if member.project == command.project]:
            self.managing.remove(member, command.by)
        for turn in [turn for turn in self.turns.running.values() if turn.project == command.project]:
            self.stopping.give_up(turn, reason(Rule.DELETED, "project-deleted"))
        self.reviewing.forget_worktrees(command.project)
        self.settings.show_again()
