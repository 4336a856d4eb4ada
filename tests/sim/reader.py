"""The half of the oracle that reads a room as a person would, from its log and its list of turns.

It works out for itself who called whom, in which chain and on whose authority.
"""

from collections import Counter, defaultdict
from copy import copy

from tests.sim.kernel import Violation
from tests.sim.ledger import Call, Chain, Member, Room, Said, Steps


def require(holds, rule, what):
    if not holds:
        raise Violation(f"{rule}: {what}")


def kind_of(thing):
    return type(thing).__name__


def calls_of(row):
    return {(call.seq, row.member) for call in row.calls}


def text_of(card):
    return card.action, card.title, card.description, card.questions


def run_of(row):
    return row.run and row.run.id


class Reader:
    def __init__(self, kernel):
        self.kernel = kernel
        self.written = {}  # the mentions in each text that a person has sent
        self.rooms, self.people, self.projects, self.runs = {}, {}, {}, {}
        self.posted = {}
        self.card_of_request = {}  # by the id that an engine gave it: the room, and the id of the card
        self.posted_in_deleted_rooms = set()  # (text, number): a room can go before its round is answered
        self.hellos = Counter()
        self.last_heard, self.coordinator_began = {}, 0.0  # both by the time that the world was awake
        self.changes_of_rights = 0
        self.processes = {}  # of each runner
        self.given = defaultdict(set)  # the messages that each session has had

    def room(self, name):
        if name not in self.rooms:
            self.rooms[name] = Room(name, self.kernel.time)
        return self.rooms[name]

    def commands(self, name, room, project):
        person = self.people[name]
        admitted = room.kind != "room" or name in room.settings.staff
        return person.owner or (person.commands and admitted and project in person.projects)

    def greeted(self, runner):
        self.hellos[runner] += 1

    def coordinator_started(self):
        self.last_heard, self.coordinator_began = {}, self.kernel.time_awake

    def heard(self, runner, frame):
        self.last_heard[runner] = self.kernel.time_awake
        run = self.runs.get(frame.run) if kind_of(frame) == "Ended" else None
        # Only the first copy counts, since that is the one on which the room acts.
        if run and run.own and run.unbacked_at_change is None:
            is_unbacked = run.authorised and run.backer and not self._stands(run)
            run.unbacked_at_change = self.changes_of_rights if is_unbacked else 0

    def _check_cut_off(self, run):
        silence = self.kernel.time_awake - self.last_heard.get(run.runner, self.coordinator_began)
        require(silence > 59.9, "runner-lost", f"{run.id} is cut off after {silence:.0f} s of silence")

    def _check_unbacked_end(self, run, row):
        """Its room had the news of the revocation before it had the turn's end."""
        if run.unbacked_at_change == self.changes_of_rights and not self._stands(run):
            require(row.run.stop_reason, "own-chain", f"{run.id} ran to its end after a revocation")

    def lost_journal(self, runner):
        for run in self.runs.values():
            if run.runner == runner and not run.replies:
                run.forgotten = True
                if member := run.room.members.get(run.member):
                    member.unsure = True

    def committed(self, put, drop, cause):
        records = defaultdict(list)
        for record in put:
            records[kind_of(record)].append(copy(record))
        self.people |= {person.name: person for person in records["Person"]}
        self.changes_of_rights += len(records["Person"])
        self.projects |= {project.name: project for project in records["Project"]}
        self.processes |= {runner.name: runner.process for runner in records["Runner"]}
        if not records["Tally"]:
            return
        room = self.room(records["Tally"][0].room)
        room.shown_before, room.shown_steps = room.shown_steps, records["Tally"][0].steps
        room.last_before, room.withdrawn_before = room.last, set(room.withdrawn)
        for settings in records["Room"]:
            self._settings(room, settings, cause)
        for rewrite in records["Rewrite"]:
            self._rewritten(room, rewrite.message, cause)
        for row in records["Member"]:
            self._member(room, row, cause)
        for row in records["Card"]:
            self._card(room, row, cause)
        self._note_withdrawn_calls(room, records["Turn"])
        for row in records["Turn"]:
            self._turn(room, row, cause)
        for spending in records["Spending"]:
            room.tokens[room.day] = room.spent() + spending.usage.input
        turns = {row.id: row for row in records["Turn"]}
        for message in records["Message"]:
            self._message(room, message, turns, cause)
        self._check_askers(room)
        for record in drop:
            if kind_of(record) == "Member":
                del room.members[record.handle]
            elif kind_of(record) == "StopOrder":
                self._confirmed(record)
        if records["RoomDeletion"]:
            self._room_deleted(room)
        if room.kind == "room":
            require(
                room.settings.full == room.full,
                "full-cleared",
                f"{room.name} shows full={room.settings.full}",
            )

    def _rewritten(self, room, message, cause):
        is_theirs = (message.kind, message.author) == ("human", cause.by)
        require(
            is_theirs or cause.by == "owner" or room.kind == "tasks",
            "deleted",
            f"{cause.by} deletes another's",
        )
        self.kernel.reached[f"deleted by {kind_of(cause)}"] += 1
        if message.line:
            room.deleted[message.seq] = room.texts[message.seq]
            room.said[message.seq].authority = None
            for call in room.calls.values():
                call.excused |= call.seq == message.seq

    def _room_deleted(self, room):
        self.kernel.reached["room deleted"] += 1
        for member in {run.member for run in self.runs.values()}:
            self._end_work(room, member)
        self.posted_in_deleted_rooms |= {(text, seq) for seq, text in room.texts.items()}
        self.posted = {text: seq for text, seq in self.posted.items() if text not in room.texts.values()}
        room.is_deleted = True
        del self.rooms[room.name]

    def _settings(self, room, settings, cause):
        if settings.moderator != room.moderator:
            room.moderator, room.full = settings.moderator, False
        is_new = room.settings is None  # a room is made outside any actor, so the cause is stale
        if kind_of(cause) == "SetFull" and cause.on != room.full and not is_new:
            room.full = cause.on
            room.steps = Steps(settings.turn_cap)
        room.settings = settings

    def _member(self, room, row, cause):
        member = room.members.setdefault(row.handle, Member(row.project, row.session, row.cursor))
        if member.session != row.session:
            self._end_work(room, row.handle)
            member.session, member.unsure = row.session, True  # a prompt may be on its way to the old one
            member.taken_over = False

    def _card(self, room, row, cause):
        before = room.cards.get(row.id)
        is_only_erased = before and before.state == row.state and kind_of(cause).startswith("Delete")
        require(
            not before or before.state == "pending" or is_only_erased,
            "decided-once",
            f"card {row.id} is decided again",
        )
        room.cards[row.id] = row
        if row.awaited_as:
            self.card_of_request[row.awaited_as] = room, row.id
        if not before:
            twins = [card for card in room.cards.values() if text_of(card) == text_of(row)]
            require(row.offered or len(twins) == 1, "once", f"one tool call made a second card, {row.id}")
        elif row.state in ("approved", "rejected"):
            late = row.kind == "run" and self.kernel.now >= row.created + 24 * 3600
            require(not late, "request-expires", f"card {row.id} is decided after its time")
        if row.state != "pending":
            self.kernel.reached[f"{row.kind} card {row.state}"] += 1

    def _turn(self, room, row, cause):
        row.validate()
        before = room.turns.pop(row.id, None)
        if row.state in ("queued", "held", "running"):
            room.turns[row.id] = row
        if row.story and (not before or before.story[-1:] != row.story[-1:]):
            self.kernel.reached[f"{row.state}: {row.rule}"] += 1
            self.kernel.note(room.name, f"shows turn {row.id} of @{row.member} {row.state}: {row.rule}")
        if before and run_of(before) != run_of(row) and (refused := self.runs.get(run_of(before))):
            require(not refused.engine, "no-rerun", f"{refused.id} reached its engine, and is queued again")
            self._close(refused)
        if not before or len(before.calls) != len(row.calls):
            room.regrouped[row.id] = self.kernel.now
        kept = [] if row.state == "cancelled" else [call.seq for call in row.calls]
        self._excuse(room, row, cause, [call for call in (before or row).calls if call.seq not in kept])
        if not (run := self.runs.get(run_of(row))):
            # Its room crashed before it sent the `Start`, but a runner that has restarted cannot know that.
            ended_in_doubt = before and row.state != "running" and row.run and row.run.reached_engine
            if ended_in_doubt and (member := room.members.get(row.member)):
                member.unsure = True
            return
        if row.is_cut_off and not (before and before.is_cut_off):
            self._check_cut_off(run)
        if before and row.state == "done":
            self._check_unbacked_end(run, row)
        run.placeless |= row.is_cut_off or row.phase == "asking"
        run.ended_badly = row.state not in ("running", "done") or bool(row.run.stop_reason)
        if before and before.phase == "asking" and row.phase not in ("asking", "running"):
            self.kernel.reached[f"asker becomes {row.phase}"] += 1
        if row.run.stop_reason and row.run.stop_reason.rule == "usage-live":
            run.stopped = True
            require(not any(call.person for call in run.calls), "usage-live", f"a person called {run.id}")
        if row.was_begun_by_engine and not before and not run.closed:
            self._own_turn(room, run, row)
        if row.phase == "abandoned" and run.given_up is None:
            run.given_up, run.stopped = self.hellos[run.runner], True
        if row.state == "done":
            require(
                run.outcome == "done", "once", f"{run.id} shows as done, but its engine did not finish it"
            )
        has_restarted = self.processes[run.runner] != row.run.runner_process
        if row.state != "running" and row.run.reached_engine and not run.engine and has_restarted:
            # A runner that has restarted cannot know whether the prompt arrived, and assumes that it did.
            self.given[row.run.session].update(run.given)
            if member := room.members.get(run.member):
                member.unsure = True
        if row.state != "running":
            self._close(run)

    def _note_withdrawn_calls(self, room, rows):
        """Those that left the queue and joined no other turn, or were stopped on their way to an engine."""
        rows = [row for row in rows if not row.retried]  # those ended earlier
        before = {key for row in rows for key in calls_of(room.turns.get(row.id, row))}
        kept = [row for row in rows if row.state != "cancelled" or row.rule == "fails-closed"]
        room.withdrawn |= before - {key for row in kept for key in calls_of(row)}
        for row in rows:
            ended_early = row.id in room.turns and row.phase in ("interrupted", "abandoned")
            if ended_early and not row.run.reached_engine:
                room.withdrawn |= calls_of(row)

    def _close(self, run):
        run.closed = True
        if run in run.room.runs:
            run.room.runs.remove(run)

    def _excuse(self, room, row, cause, dropped):
        """A call is dropped only by Stop, a withdrawal, lost rights, its card, or a missing boundary."""
        for each in dropped:
            if call := room.calls.get((each.seq, row.member)):
                revoked = (call.person or call.trigger) and not self.commands(call.caller, room, row.project)
                call.excused |= revoked or (not call.person and bool(call.card)) or room.kind == "tasks"
                call.excused |= row.rule == "fails-closed"
                call.excused |= kind_of(cause) in ("Withdraw", "WithdrawMessage")

    def _own_turn(self, room, run, row):
        if row.run.stop_reason:
            return
        require(not run.stopped, "stop", f"{run.id} woke in a process that was stopped, and goes on")
        require(not self._braked(room, run.project), "own-chain", f"{run.id} goes on past a brake")
        if run.authorised:
            require(self._stands(run), "own-chain", f"{run.id} goes on, and its authority is gone")
            if not run.backer:
                self._pay(room.steps, run.id)

    def _stands(self, run):
        return self.commands(run.backer, run.room, run.project) if run.backer else run.room.full

    def _pay(self, steps, what):
        steps.used += 1
        require(steps.used <= steps.size, "full-steps", f"{what} is step {steps.used} of {steps.size}")

    def _braked(self, room, project):
        quota, budget = self.projects[project], room.settings.budget_tokens
        over = quota.quota_used > 0.85 and self.kernel.now < quota.quota_resets_at
        return over or (budget is not None and 0 < room.spent() >= budget)

    def _message(self, room, message, turns, cause):
        require(message.seq == room.last + 1, "durable", f"#{message.seq} follows #{room.last}")
        room.last = message.seq
        room.said[message.seq], room.texts[message.seq] = Said(None, None), message.text
        self.kernel.note(room.name, f"#{message.seq} {message.author}: {message.text!r}")
        if message.kind == "human" and kind_of(cause) == "AnswerQuestion":
            room.said[message.seq].authority = cause.by
            self.kernel.reached["late answer"] += 1
            self._person_calls(room, message, cause.by, [room.cards[cause.card].member])
        elif message.kind == "human":
            self._person_said(room, message, cause)
        elif message.kind == "terminal" and not message.turn:
            self._terminal_asked(room, message, cause.message)
        elif message.kind == "terminal":
            self._terminal_said(room, message, turns[message.turn])
        else:
            self._line(room, message, turns, cause)

    def _person_said(self, room, message, cause):
        room.said[message.seq].authority = message.author
        called = set(room.members)
        if room.kind != "tasks":
            require(message.text not in self.posted, "durable", f"{message.text!r} is posted twice")
            self.posted[message.text] = message.seq
        if room.kind == "room":
            if "all" not in (mentions := self.written[message.text]):
                called &= {*mentions, message.reply_to and room.said[message.reply_to].author}
            called = called or {room.moderator} - {None}
            require(
                called == set(message.recipients), "mention-calls", f"#{message.seq} should call {called}"
            )
        if kind_of(cause) == "Fire":
            self._trigger_calls(room, message, cause, sorted(called))
        else:
            self._person_calls(room, message, message.author, sorted(called))

    def _trigger_calls(self, room, message, fire, members):
        require(room.shown_steps <= room.shown_before, fire.via, f"#{message.seq} refills the steps")
        chain = Chain(fire.by if fire.authorised else None, consultative=not fire.authorised)
        room.said[message.seq].authority = chain.starter
        for member in members:
            room.calls[message.seq, member] = Call(
                message.seq, member, fire.by, message.at, chain, trigger=True
            )

    def _person_calls(self, room, message, person, members, card=None):
        room.refill()
        chain = Chain(person)
        for member in members:
            call = Call(message.seq, member, person, message.at, chain, person=True, card=card)
            # A task is cancelled as it is taken, if its person has lost the right since assigning it.
            call.excused = room.kind == "tasks" and not self.commands(person, room, member)
            room.calls[message.seq, member] = call

    def _terminal_said(self, room, message, row):
        run = self.runs[row.run.id]
        run.replies += 1
        require(run.replies == 1, "once", f"{run.id} has a second reply")
        heeded = row.state == "done" and not row.run.stop_reason and not run.stopped
        called = (
            set(run.mentions) & set(room.members) - {run.member} if heeded and room.kind == "room" else set()
        )
        waiting = []
        for call in run.calls if heeded else ():
            asker = call.asker
            if asker and self._gets_as_answer(asker, message):
                require(not asker.stopped, "stop", f"{asker.id} was stopped, and gets an answer")
                waiting.append(asker)
                room.members[asker.member].given_during_turn.add(message.seq)
            elif asker and not asker.ended_badly and self._has_session_of(asker):
                called.add(asker.member)
                self.kernel.reached["late answer"] += 1
        called -= {asker.member for asker in waiting}
        require(called == set(message.recipients), "terminal-calls", f"#{message.seq} should call {called}")
        chairs = heeded and run.member == room.moderator
        room.said[message.seq] = Said(run.member, run.chain.starter if chairs else None, waiting)
        for member in sorted(called):
            self._terminal_calls(room, message, run, member)

    def _terminal_asked(self, room, message, tool):
        run, member = self.runs[tool.run], tool.arguments["member"]
        require(message.text not in self.posted, "once", f"{message.text!r} is asked twice")
        self.posted[message.text] = message.seq
        require(message.recipients == [member], "ask", f"#{message.seq} should call only {member}")
        room.said[message.seq] = Said(run.member, run.chain.starter if run.member == room.moderator else None)
        self._terminal_calls(room, message, run, member)
        room.calls[message.seq, member].asker = run

    def _gets_as_answer(self, asker, message):
        row = asker.room.turns.get(asker.id.partition(".")[0])
        return row and row.run and any(ask.answer == message.seq for ask in row.run.asks.values())

    def _has_session_of(self, run):
        member = run.room.members.get(run.member)
        return member and member.session == run.engine.launch.session

    def _check_askers(self, room):
        """No turn waits for an answer that could never come."""
        asks = [
            (row, ask)
            for row in room.turns.values()
            if row.phase == "asking"
            for ask in row.run.asks.values()
            if ask.is_open
        ]
        for row, ask in asks:
            answering = [each for each in room.turns.values() if (ask.question, ask.member) in calls_of(each)]
            is_possible = any(each.state != "held" and each.rule != "session-cap" for each in answering)
            require(is_possible, "ask", f"{row.id} waits in vain for an answer to #{ask.question}")
            require(self.kernel.now <= ask.at + 600, "ask", f"{row.id} has waited for over 10 minutes")
        waits = {(row.member, ask.member) for row, ask in asks}
        while ends := {wait for wait in waits if all(wait[1] != asker for asker, _ in waits)}:
            waits -= ends
        require(not waits, "ask", f"{sorted(waits)} wait for each other")

    def _terminal_calls(self, room, message, run, member, card=None):
        require(not run.stopped, "stop", f"{run.id} was stopped, and calls @{member}")
        chairs = run.member == room.moderator
        call = Call(message.seq, member, run.member, message.at, run.chain, card=card, depth=run.depth + 1)
        call.chair, call.full = chairs, chairs and room.full
        call.group = frozenset(each.seq for each in run.calls)
        room.calls[message.seq, member] = call

    def _line(self, room, message, turns, cause):
        key, about = message.line.key, message.line.args
        self.kernel.reached[f"line {key}"] += 1
        tool = getattr(cause, "message", None)
        run = self.runs[tool.run] if kind_of(tool) == "ToolCall" else None
        if key in ("stop-room", "stop-member", "archived", "left"):
            if key.startswith("stop"):
                room.steps = Steps(0)
            for member in [about["member"]] if "member" in about else room.members:
                self._end_work(room, member)
                for call in room.calls.values():
                    call.void |= call.member == member
        elif key == "run-requested" or (key == "task-proposed" and room.full):
            if room.moderator not in (None, run.member):
                self._terminal_calls(room, message, run, room.moderator)
        elif key in ("go", "no", "task-assign", "task-record", "task-reject"):
            self._decided(
                room,
                message,
                run,
                room.cards[tool.arguments["card"] if run else about.get("card") or cause.card],
            )
        elif key in ("taken-over", "handed-back"):
            room.members[about["member"]].taken_over = key == "taken-over"
            if key == "taken-over":
                self._end_work(room, about["member"])
        elif key in ("answered", "plan-go", "permission-go"):
            room.refill()
            card = room.cards[cause.card]
            require(self.commands(cause.by, room, card.project), "question", f"{cause.by} decides {card.id}")
            if key == "plan-go" and not card.was_decided_in_time:
                self._person_calls(room, message, cause.by, [card.member], card.id)
        elif key == "steered":
            room.members[about["member"]].given_during_turn.add(about["seq"])
        elif key == "steer-in-doubt":
            room.withdrawn.add((about["seq"], about["member"]))
        elif key == "background-ended":
            self._end_work(room, about["member"])
        elif key == "continued":
            self._continued(room, turns)
        elif key == "retried":
            for each in turns[cause.turn].calls:
                call = room.calls[each.seq, about["member"]]
                call.owed, call.void = call.owed + 1, False

    def _decided(self, room, message, run, card):
        key = message.line.key
        if not run:
            room.refill()
            if key == "go":
                self._person_calls(room, message, message.line.args["by"], [card.member], card.id)
            return
        require(
            run.member == room.moderator != card.member, "moderator-go", f"@{run.member} decides {card.id}"
        )
        require(not run.chain.consultative, "webhook", f"{run.id} decides {card.id} for a webhook")
        if key == "go":
            self._terminal_calls(room, message, run, card.member, card.id)
        elif key != "no":
            require(room.full, "full-tasks", f"card {card.id} is decided without full authority")
            self.kernel.reached["task decided by the moderator"] += 1
            if key == "task-assign":
                self._pay(room.steps, f"card {card.id}")

    def _continued(self, room, turns):
        room.refill()
        waiting = [room.calls[each.seq, row.member] for row in room.turns.values() for each in row.calls]
        freed = [
            row
            for row in turns.values()
            if any(s.at == self.kernel.now and s.rule == "continue" for s in row.story)
        ]
        freed = [room.calls[each.seq, row.member] for row in freed for each in row.calls]
        chains = [call.chain for call in freed]
        for call in freed:
            call.released = True
        for chain in chains:
            chain.counted = []
        for call in waiting:
            call.depth = 1 if call.chain in chains else call.depth
        for run in (run for run in self.runs.values() if run.room is room and not run.closed):
            run.depth = 0 if run.chain in chains else run.depth

    def _end_work(self, room, member):
        for run in self.runs.values():
            if run.room is room and run.member == member:
                run.stopped = True

    def _confirmed(self, halt):
        """The room shows a Stop as confirmed: nothing from before it may be alive, or begin."""
        for run in self.runs.values():
            if (
                run.stopped
                and run.start
                and run.start.session == halt.session
                and run.start.epoch < halt.epoch
            ):
                require(
                    not run.engine or run.engine.gone, "stop", f"the process of {run.id} outlives its Stop"
                )
                run.start = run.start if run.engine else None

    def handled(self, address, message):
        if kind_of(message) == "Recheck":
            self._rechecked(self.room(address.name))
        elif kind_of(message) == "FromRunner" and kind_of(message.message) == "Began":
            run = self.runs[message.message.run]
            if not run.closed:
                run.room.begun |= {(call.seq, run.member) for call in run.calls}
        elif kind_of(message) == "Asked":
            command, answer = message
            if refusal := answer.exception():
                self.kernel.note(address.name, f"refuses: {refusal}")
            elif kind_of(command) == "Post":
                kept = self.posted.get(command.text) == answer.result().seq
                kept |= (command.text, answer.result().seq) in self.posted_in_deleted_rooms
                require(kept, "durable", f"{command.text!r} is acknowledged, and not on disk")

    def _rechecked(self, room):
        for row in room.turns.values():
            if row.was_begun_by_engine and row.mode == "authorised" and not row.run.stop_reason:
                require(self._stands(self.runs[row.run.id]), "own-chain", f"{row.id} outlasts its authority")
            elif row.state == "queued" and room.regrouped[row.id] < self.kernel.now:
                calls = [room.calls[each.seq, row.member] for each in row.calls]
                wanted = any(
                    not (c.person or c.trigger) or self.commands(c.caller, room, row.project) for c in calls
                )
                require(wanted, "revocation", f"only people with no right asked for {row.id}")
