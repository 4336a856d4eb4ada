"""The promises of docs/rules.md, checked against what engines get. It shares no code with `actors`."""

import re
from functools import partial

from coordinator.store.activity import entries_after
from tests.sim.kernel import Violation
from tests.sim.ledger import Chain, Run
from tests.sim.reader import Reader, require

HEADER = re.compile(r"^\[#(\d+) [^\n]*?(, withdrawn)?: (instruction|data)\]$", re.MULTILINE)
CLOSING = re.compile(r"^\[Your turn: (\w+)(?:, in the name of (\w+))?(.*)\]$", re.MULTILINE)


def _raise(error):
    raise error


class Oracle(Reader):
    def __init__(self, kernel, folders):
        super().__init__(kernel)
        self.folders = folders
        self.engines = []

    # A turn starts

    def dispatched(self, runner, start):
        room = self.room(start.room)
        ((mode, name, rest),) = CLOSING.findall(start.prompt)
        calls = [room.calls.get((int(seq), start.handle)) for seq in re.findall(r" in #(\d+)", rest)]
        what = f"{start.run} of @{start.handle}"
        require(calls and all(calls), "mention-calls", f"{what} answers a call that nobody made")
        require(not any(call.void for call in calls), "stop", f"{what} answers a call from before a Stop")
        require(runner == self.projects[start.project].runner, "close-at-once", f"{what} goes to {runner}")
        is_deleted = any(call.seq in room.deleted for call in calls) and "pressed Retry" not in rest
        require(not is_deleted, "deleted", f"{what} answers a message that was deleted")
        for seq, text in room.deleted.items():
            is_unique = re.match(r"t\d{5}", text) and room.kind != "tasks"
            require(
                not is_unique or text.split()[0] not in start.prompt, "deleted", f"{what} is given #{seq}"
            )
        require(
            not room.members[start.handle].taken_over, "takeover", f"{what} starts in a session that is open"
        )
        calls.sort(key=lambda call: call.seq)
        lead, person, paid = self._authority(room, start, calls)
        if "executing elsewhere" in rest:
            require(room.kind == "room", "turn-holds-project", f"{what} does not wait for its project")
            require(not any(call.card for call in calls), "go-waits", f"{what} does not wait for its project")
            person, paid = None, False
        due = "authorised" if person else "consultative"
        require(start.mode == mode == due, "recheck-at-start", f"{what} is {start.mode}, and should be {due}")
        require(name == (person or ""), "calls-merge", f"{what} is in the name of {name}, not {person}")

        run = Run(start.run, room, start.handle, start.project, runner, bool(person), lead.chain, calls=calls)
        run.start, run.backer, run.steps = start, None if paid else person, room.steps if paid else None
        self._caps(run, lead, what)
        self._alone(run, what)
        self._labels(run, what)
        run.again = frozenset(call.seq for call in calls if "pressed Retry" in rest)
        self.runs[run.id] = run
        room.runs.append(run)
        if start.command:
            is_alone = len(calls) == 1 and lead.person and start.command in room.texts[lead.seq]
            require(is_alone and person == lead.caller, "command", f"{what} runs {start.command}")
            self.kernel.reached["command run"] += 1
        self.kernel.reached["merged turn"] += len(calls) > 1

    def _authority(self, room, start, calls):
        """The call that leads, in whose name the turn may run, and whether that costs a step."""
        if any(call.chain.consultative for call in calls):
            require(all(call.chain.consultative for call in calls), "webhook", f"{start.run} mixes its calls")
            return calls[-1], None, False
        full = room.full and room.shown_before > 0
        people = [call for call in calls if call.person and call.card]
        people += [call for call in calls if call.person and not call.card]
        for call in reversed(people):
            if self.commands(call.caller, room, start.project):
                return call, call.caller, False
        for call in reversed(calls):
            starter = call.chain.starter
            if (call.chair or call.trigger) and starter and self.commands(starter, room, start.project):
                return call, starter, False
            if call.full and full and call.caller == room.moderator:
                return call, "owner", True
        chairs = full and start.handle == room.moderator
        return (people or calls)[-1], "owner" if chairs else None, chairs

    def _caps(self, run, lead, what):
        room, settings = run.room, run.room.settings
        kin = [call for call in run.calls if call.chain is lead.chain]
        released = any(call.released for call in kin)
        run.placeless = released
        beside = [other for other in room.runs if other.chain is run.chain and not other.placeless]
        require(
            released or len(beside) < settings.concurrency_cap, "concurrency-cap", f"{what} is one too many"
        )
        if lead.person:
            return
        run.depth = max(call.depth for call in kin)
        kept = room.turns[run.id.partition(".")[0]].lead
        require(
            kept.depth - kept.depth_counted_from >= run.depth,
            "calls-merge",
            f"{what} forgets that it is {run.depth} deep",
        )
        require(run.depth <= settings.depth_cap, "depth-cap", f"{what} is {run.depth} deep")
        require(released or not self._braked(room, run.project), "quota-brake", f"{what} passes a brake")
        if not lead.trigger:
            run.lap, run.turn_cap = run.chain.counted, None if released else settings.turn_cap
            run.lap.append(run)
        if run.member == room.moderator and not any(call.person or call.asker for call in run.calls):
            group = {seq for call in run.calls for seq in call.group}
            others = [row for row in room.turns.values() if row.member != run.member and row.state != "held"]
            awaited = [row.member for row in others if any(call.seq in group for call in row.calls)]
            overdue = self.kernel.now >= min(call.at for call in run.calls) + 600
            require(overdue or not awaited, "gather", f"{what} does not wait for {awaited}")

    def _alone(self, run, what):
        for other in (other for room in self.rooms.values() for other in room.runs):
            same = other.room is run.room and other.member == run.member
            require(not same, "calls-merge", f"{what} starts beside its member's {other.id}")
            both = run.authorised and other.authorised and self._share_folder(run, other)
            require(not both, "project-busy", f"{what} executes beside {other.id}")

    def _share_folder(self, run, other):
        """A project that has moved away no longer holds its neighbours' folder: its turn is given up."""
        is_beside = run.runner == other.runner == self.projects[other.project].runner
        outer, inner = sorted(f"{self.folders[each.project]}/" for each in (run, other))
        return run.project == other.project or (is_beside and inner.startswith(outer))

    def _labels(self, run, what):
        room, prompt = run.room, run.start.prompt
        recap, _, fresh = prompt.rpartition("[End of the recap.]")
        require(
            "instruction]" not in re.sub(r"(?m)^>.*", "", recap), "data-label", f"{what}: a recap instructs"
        )
        for seq, marked, label in HEADER.findall(fresh):
            said = room.said[int(seq)]
            taken_from = {member for number, member in room.withdrawn_before if number == int(seq)}
            is_bystander = (int(seq), run.member) not in room.calls
            withdrawn = bool(taken_from) and (run.member in taken_from or is_bystander)
            withdrawn &= all(call.seq != int(seq) for call in run.calls)
            require(bool(marked) == withdrawn, "withdrawn", f"{what} gets #{seq} as{marked} {label}")
            self.kernel.reached["withdrawn call delivered"] += withdrawn
            trusted = said.authority and self.commands(said.authority, room, run.project)
            due = "instruction" if trusted and not withdrawn and said.author != run.member else "data"
            require(label == due, "data-label", f"{what} gets #{seq} as {label}")
            is_repeated = (int(seq), run.member) in room.begun
            is_called_again = any(call.seq == int(seq) for call in run.calls)
            require(
                label == "data" or not is_repeated or is_called_again,
                "no-rerun",
                f"{what} gets the order in #{seq} again, though its turn had begun",
            )
            run.given.append(int(seq))
        is_command = room.turns[run.id.partition(".")[0]].runs_command
        run.upto = run.calls[0].seq if is_command else room.last_before
        run.ends_at_command = bool(is_command)

    # What engines get

    def launched(self, engine):
        self.engines = [other for other in self.engines if not other.gone]
        here = [other.launch for other in self.engines if other.machine is engine.machine]
        twin = any(other.session == engine.launch.session for other in here)
        require(not twin, "own-session", f"{engine.name} is its session's second process")
        held = sum(launch.kind == "room" for launch in [*here, engine.launch])
        require(
            held <= engine.machine.config.max_room_sessions, "session-cap", f"{engine.name} is one too many"
        )
        self.engines.append(engine)

    def person_answered(self, engine, id, response):
        self.kernel.reached[f"request {response.outcome}"] += 1
        if response.outcome in ("approved", "rejected"):
            room, card = self.card_of_request[id]
            state = room.cards[card].state
            require(state == response.outcome, "question", f"{engine.name} hears Go or No of a {state} card")

    def received(self, engine, id, prompt):
        """A prompt is sent after a commit, where the supervisor only logs an error. So it is raised later."""
        try:
            self._check_prompt(engine, id, prompt)
        except Violation as violation:
            self.kernel.after(0, partial(_raise, violation))
        return self.runs[id]

    def _check_prompt(self, engine, id, prompt):
        run = self.runs[id]
        self.kernel.note(engine.name, f"gets {id}, {engine.launch.mode}: {prompt.splitlines()[-1]}")
        require(not run.engine, "once", f"{id} reaches an engine twice")
        require(run.start, "stop", f"{id} begins after its Stop was confirmed")
        require(
            not run.closed or run.given_up is not None, "once", f"{id} begins after the room has closed it"
        )
        require(engine.launch.mode == run.start.mode, "mode-switch", f"{id} is given to the wrong process")
        require(
            engine.ready and all(other.own for other in engine.runs), "calls-merge", f"{id} is a second turn"
        )
        require(
            set(run.start.prompt.splitlines()) <= set(prompt.splitlines()),
            "catch-up",
            f"{id} gets another prompt",
        )
        require(CLOSING.match(prompt.splitlines()[-1]), "data-label", f"{id} does not end with its mode")
        run.engine = engine
        for call in run.calls:
            call.owed -= 1
            require(call.owed >= 0, "once", f"{id} answers #{call.seq} a second time")
        if run.steps:
            self._pay(run.steps, id)
        reached = [other for other in run.lap if other.engine]
        for count, other in enumerate(reached):
            require(
                other.turn_cap is None or count < other.turn_cap,
                "turn-cap",
                f"{other.id} is turn {count + 1}",
            )
        if run.authorised:
            self._one_executor(engine, run)
        self._catch_up(run)
        self.kernel.reached["turn at an engine"] += 1

    def _one_executor(self, engine, run):
        """In the folder itself. Only a turn given up on this very connection may still be on its way out."""
        for process in engine.machine.engines:
            for other in process.runs if not process.closed else ():
                rivals = other.authorised and not other.own and self._share_folder(run, other)
                leaving = self.hellos[run.runner] <= (other.given_up or 0) or run.given_up is not None
                require(not rivals or leaving, "runner-lost", f"{run.id} executes beside {other.id}")

    def _catch_up(self, run):
        room, session = run.room, run.start.session
        member = room.members.get(run.member)
        if room.kind == "tasks" or not member or member.session != session:
            return
        if not member.unsure:
            twice = self.given[session].intersection(run.given) - run.again
            require(not twice, "catch-up", f"{run.id} gets {sorted(twice)} a second time")
            unseen = {
                seq for seq in range(member.seen + 1, run.upto + 1) if room.said[seq].author != run.member
            }
            unseen -= member.given_during_turn
            require(
                unseen <= set(run.given), "catch-up", f"{run.id} misses {sorted(unseen - set(run.given))}"
            )
        again = member.given_during_turn.intersection(run.given) - run.again
        require(not again, "catch-up", f"{run.id} had {sorted(again)} during a turn")
        self.given[session].update(run.given)
        missing = {call.seq for call in run.calls} - self.given[session]
        require(member.unsure or not missing, "catch-up", f"{run.id} has never seen its call in {missing}")
        # A command's prompt ends at the command, so it settles no doubt about later messages.
        is_still_unsure = member.unsure and run.ends_at_command
        member.seen, member.unsure = max(member.seen, run.upto), run.forgotten or is_still_unsure

    def steered(self, run, messages):
        self.kernel.note(run.engine.name, f"takes {list(messages)} in {run.id}")
        require(run.authorised, "steer", f"{run.id} is consultative, and is steered")
        for seq in messages:
            call = run.room.calls[seq, run.member]
            require(call.person and not call.card, "steer", f"#{seq} is no person's message")
            call.owed -= 1
            require(call.owed >= 0, "steer", f"#{seq} is delivered a second time, in {run.id}")

    def answered(self, run, asked, result):
        """What an engine gets from `ask`."""
        self.kernel.note(run.engine.name, f"gets for its question {result!r}")
        if found := HEADER.match(result):
            said = run.room.said[int(found[1])]
            is_its_answer = said.author == asked["member"] and run in said.given_to
            require(is_its_answer and found[3] == "data", "ask", f"{run.id} gets {found[0]} as its answer")
        for outcome in ("data]", "waiting for your answer", "sessions have work", "is held", "10 minutes"):
            self.kernel.reached[f"ask returns {outcome}"] += outcome in result

    def woke(self, engine, id, cause):
        self.kernel.note(engine.name, f"wakes as {id}, from {cause.id}")
        run = Run(id, cause.room, cause.member, cause.project, cause.runner, cause.authorised, Chain(None))
        run.own, run.engine, run.backer, run.stopped = True, engine, cause.backer, cause.stopped
        self.runs[id] = run
        return run

    # Once faults have ceased, and time has passed

    def _check_activity(self, store, run):
        row = store.turn(run.id.partition(".")[0])
        is_kept = row and row.state == "done" and row.run.id == run.id and not row.run.activity_is_deleted
        # A task also takes the calls of the runs that its engine begins by itself.
        if is_kept and not run.forgotten and run.room.kind != "tasks":
            entries = entries_after(store, row.id, 0, 1000)
            stored = [(entry.text, entry.state == "failed") for entry in entries if entry.kind == "tool"]
            require(stored == run.tools, "activity", f"{run.id} made the calls {run.tools}, not {stored}")

    def settled(self, store):
        for room in self.rooms.values():
            rows = store.turns(room.name, None, 1 << 30)
            for row in rows:
                stuck = row.state in ("queued", "running")
                require(
                    not stuck, "nothing-silent", f"{row.id} of @{row.member} in {room.name} stays {row.state}"
                )
                require(
                    row.state != "held" or row.continue_line, "continue", f"{row.id} is held with no line"
                )
            shown = {(call.seq, row.member) for row in rows if row.state != "cancelled" for call in row.calls}
            for key, call in room.calls.items():
                require(key in shown or call.void or call.excused, "once", f"{room.name} has lost call {key}")
            require(not store.stop_orders(room.name), "stop", f"a Stop in {room.name} is never confirmed")
        for runner in self.processes:
            require(not store.erasures(runner), "deleted", f"{runner} never erases a session")
        for project in self.projects:
            require(not store.assigned_tasks(project), "tasks-run", f"a task of {project} is never taken")
        for run in self.runs.values():
            self._check_activity(store, run)
            if run.engine and run.stopped:
                require(run.engine.gone, "stop", f"the process of {run.id} outlives its Stop")
            if run.outcome == "done" and run.text and not (run.own or run.replies or run.room.is_deleted):
                row = store.turn(run.id.partition(".")[0])
                is_deleted_task = run.room.kind == "tasks" and row.has_met("deleted")
                require(
                    run.forgotten or is_deleted_task or row.state != "done",
                    "once",
                    f"the reply of {run.id} is lost",
                )
