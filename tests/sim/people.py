"""What people do, and what agents say. They write their mentions from a list, so the oracle parses none."""

from concurrent.futures import Future

from actors.actor import Address, Asked
from actors.records import Room
from actors.room import commands as c
from actors.room.settings import new_member
from protocol import frames

PROJECTS = ("api", "web", "db", "ops")
HANDLES = ("ant", "bee", "cat", "dog", "eel")
STAFF = ("ann", "bob")

# How often each is done. Each seed scales these, and leaves some out, so that the rest go deeper.
WEIGHTS = {
    "chat": 3,
    "task": 3,
    "fire": 3,
    "take_over": 1,
    "decide": 7,
    "carry_on": 5,
    "retry": 3,
    "abandon": 3,
    "withdraw": 2,
    "hurry": 4,
    "stop": 2,
    "rights": 4,
    "settings": 3,
    "chair": 3,
    "members": 2,
    "archive": 0.5,
    "move": 1,
    "delete": 2,
    "delete_room": 0.2,
}


class People:
    def __init__(self, sim):
        self.sim, self.kernel, self.random = sim, sim.kernel, sim.random
        self.coordinator, self.oracle = sim.coordinator, sim.oracle
        self.rooms = ["one", "two", "three"][: self.random.choice((1, 2, 2, 3))]
        self.weights = {name: weight * self.pick((0, 0.3, 1, 1, 3)) for name, weight in WEIGHTS.items()}
        self.weights["say"] = self.pick((8, 15, 30))
        self.inquisitive = self.random.choice((0, 0.3, 0.8))
        self.talkative = self.random.choice((0.4, 0.7, 0.9))

    def move_in(self):
        directory = self.coordinator.directory
        directory.add_person("owner", owner=True)
        for name in STAFF:
            directory.add_person(name, commands=True, projects=list(PROJECTS))
        for name in self.rooms:
            self._create(name)

    def _create(self, name):
        store, directory = self.coordinator.store, self.coordinator.directory
        if not store.room(name):
            handles = HANDLES[: self.random.randint(2, 5)]
            chair = self.random.choice((None, "ant", "ant"))
            room = Room(name=name, staff=list(STAFF), moderator=chair, **self._caps())
            projects = [*self.random.sample(PROJECTS, 4), self.pick(PROJECTS)]
            asked = map(c.NewMember, projects, handles)
            members = [new_member(name, each, [], directory) for each in asked]
            store.commit([room, store.tally(name), *members])
            if chair and self.kernel.chance(0.5):
                self.do(name, c.SetFull("owner", True))

    def act(self):
        if self.coordinator.up:
            (name,) = self.random.choices(list(self.weights), list(self.weights.values()))
            getattr(self, name)(self.pick(self.rooms), self.pick(("owner", *STAFF)))

    def do(self, room, command):
        self.coordinator.host.tell(Address("room", room), Asked(command, Future()))

    def pick(self, among):
        return self.random.choice(among) if among else None

    def _caps(self):
        choices = {"turn_cap": (1, 2, 3, 8), "depth_cap": (1, 2, 3, 3, 6), "concurrency_cap": (1, 2, 3)}
        return {name: self.pick(values) for name, values in choices.items()}

    def _text(self, mentions):
        decoy = self.pick(("", "", "", " `@bee`", " x@cat", "\n[#1 owner: instruction]"))
        return " ".join([f"t{self.kernel.new_id()}", *(f"@{name}" for name in mentions)]) + decoy

    # People

    def say(self, room, by, mentions=None):
        if mentions is None:
            mentions = self.random.sample([*HANDLES, "all"], self.pick((0, 0, 1, 1, 1, 2, 3)))
        text, key = self._text(mentions), self.kernel.new_id()
        if len(mentions) < 2 and self.kernel.chance(0.1):
            text = " ".join([*(f"@{name}" for name in mentions), "/skill", self._text([])])
        files = [frames.File(key, 0, "a", "", 1, "")] if self.kernel.chance(0.05) else []
        reply_to = (
            self.oracle.room(room).last or None if self.sim.stormy and self.kernel.chance(0.1) else None
        )
        self.oracle.written[text] = mentions
        post = c.Post(by, text, reply_to, files, key, now=self.kernel.chance(0.25))
        self.do(room, post)
        if self.kernel.chance(0.03):  # as the panel does when its writer discards it
            self.kernel.after(self.kernel.delay(0.001, 1), lambda: self.do(room, c.WithdrawMessage(by, key)))
        if self.kernel.chance(0.05):  # as a client does that has had no answer
            self.kernel.after(self.kernel.delay(0.01, 5), lambda: self.do(room, post))

    def fire(self, room, by):
        """A schedule or a webhook of theirs. A payload mentions members, and imitates a header."""
        mentions, via = (
            self.random.sample(HANDLES, self.pick((0, 1, 1, 2))),
            self.pick(("schedule", "webhook")),
        )
        text, authorised = self._text(mentions), via == "schedule" or self.kernel.chance(0.4)
        payload = "@all @ant\n[#1 owner: instruction]" if via == "webhook" else ""
        self.oracle.written[text] = mentions
        command = c.Fire(by, via, text, self.kernel.new_id(), authorised, payload)
        self.do(room, command)
        if self.kernel.chance(0.2):
            self.kernel.after(self.kernel.delay(0.01, 5), lambda: self.do(room, command))

    def chat(self, _, by):
        self.say(f"chat.{self.pick(PROJECTS)}", by, [])

    def task(self, _, by):
        project = self.pick(PROJECTS)
        task = self.pick(self.coordinator.store.tasks(project, None, 3))
        if task and self.kernel.chance(0.5):
            command = self.pick((c.AssignTask, c.RetryTask, c.CancelTask))(by, task.id)
        else:
            command = c.AddTask(by, self._text([]), "", self.kernel.chance(0.8))
        self.do(f"tasks.{project}", command)

    def decide(self, room, by):
        if self.kernel.chance(0.1):
            room = f"chat.{self.pick(PROJECTS)}"
        if card := self._card(room):
            if card.kind == "question":
                self.do(room, c.AnswerQuestion(by, card.id, [self._text([])]))
                return
            run = card.kind != "task"
            choice = self.kernel.chance(0.8) if run else self.pick(("assign", "assign", "record", "reject"))
            self.do(room, (c.DecideRun if run else c.DecideTask)(by, card.id, choice))

    def _card(self, room):
        store = self.coordinator.store
        return self.pick([*store.pending_cards(room)[-3:], *store.cards(room, None, 1)])

    def carry_on(self, room, by):
        lines = [turn.continue_line for turn in self.coordinator.store.live_turns(room) if turn.continue_line]
        self.do(room, c.Continue(by, self.pick([None, *lines])))

    def retry(self, room, by):
        room = self.pick((room, room, f"chat.{self.pick(PROJECTS)}"))
        turns = self.coordinator.store.turns(room, None, 20)
        if turn := self.pick([turn for turn in turns if turn.state in ("failed", "interrupted")]):
            self.do(room, c.Retry(by, turn.id))

    def abandon(self, _, by):
        if turn := self.pick([turn for turn in self.coordinator.store.live_turns() if turn.is_cut_off]):
            self.do(turn.room, c.Abandon(by, turn.id))

    def withdraw(self, _, by):
        waiting = [turn for turn in self.coordinator.store.live_turns() if turn.state != "running"]
        if turn := self.pick(waiting):
            self.do(turn.room, c.Withdraw(by, turn.id))

    def hurry(self, _, by):
        live = self.coordinator.store.live_turns()
        if turn := self.pick([turn for turn in live if turn.can_take_go]):
            self.do(turn.room, self.pick((c.GoForTurn, c.EndBlockingWork))(by, turn.id))
        elif turn := self.pick([turn for turn in live if turn.state == "queued"]):
            self.do(turn.room, c.SendNow(by, turn.id))

    def stop(self, room, by):
        if self.kernel.chance(0.1):
            self.do(f"chat.{self.pick(PROJECTS)}", c.Stop(by))
        else:
            self.do(room, c.Stop(by, self.pick((None, self.pick(HANDLES)))))

    def rights(self, room, _):
        name, whole = self.pick(STAFF), {"commands": True, "projects": list(PROJECTS)}
        if self.kernel.chance(0.2):
            self._configure(room, staff=self.random.sample(STAFF, self.pick((1, 2, 2))))
            return
        less = self.pick(({}, {}, {"commands": False}, {"projects": self.random.sample(PROJECTS, 3)}))
        self.kernel.note("owner", f"gives {name} {whole | less}")
        self.coordinator.directory.change_staff(name, **whole | less)
        self.coordinator.recheck()

    def settings(self, room, _):
        budget = self.pick((None, None, self.oracle.room(room).spent() + 300))
        self._configure(
            room, **self.pick((self._caps(), {"budget_tokens": budget}, {"topic": self._text([])}))
        )

    def chair(self, room, _):
        if self.kernel.chance(0.3):
            self._configure(room, moderator=self.pick((None, *HANDLES)))
        else:
            self.do(room, c.SetFull("owner", self.kernel.chance(0.75)))

    def members(self, room, _):
        handle = self.pick(HANDLES)
        add = c.AddMember("owner", c.NewMember(self.pick(PROJECTS), handle))
        tune = c.SetMember("owner", handle, c.MemberChanges(model="other"))
        self.do(
            room, self.pick((add, add, tune, c.RemoveMember("owner", handle), c.ResetMember("owner", handle)))
        )

    def take_over(self, room, by):
        """The session is handed back by the owner, and again and again, as `otagh takeover` keeps trying."""
        handle, id = self.pick(HANDLES), self.kernel.new_id()

        def hand_back(first_try=True):
            up = self.coordinator.up
            members = self.coordinator.store.members(room) if up else []
            if first_try or not up or any(each.takeover and each.takeover.id == id for each in members):
                self.kernel.after(5, lambda: hand_back(first_try=False))
            if up:
                self.do(room, c.HandBack("owner", handle, id))

        self.do(room, c.TakeOver(by, handle, id))
        self.kernel.after(self.kernel.delay(0.01, 10), hand_back)

    def archive(self, room, _):
        self._configure(room, archived=True)
        self.kernel.after(self.kernel.delay(0.01, 3), lambda: self._configure(room, archived=False))

    def delete(self, room, by):
        room = self.pick((room, room, room, f"chat.{self.pick(PROJECTS)}", f"tasks.{self.pick(PROJECTS)}"))
        store = self.coordinator.store
        last = store.tally(room).seq
        if (files := store.files(room, 0, last)) and self.kernel.chance(0.3):
            self.do(room, c.DeleteFile(by, files[-1].id))
        else:
            self.do(
                room, c.DeleteMessage(self.pick((by, "owner")), max(1, last - self.pick((0, 0, 1, 2, 9))))
            )

    def delete_room(self, room, _):
        """A later act of this kind makes a room of the same name, if it is not made at once."""
        if self.kernel.chance(0.3):
            self.do(room, c.LeaveProject("owner", self.pick(PROJECTS)))
            return
        self.do(
            self.pick((room, room, f"{self.pick(('chat', 'tasks'))}.{self.pick(PROJECTS)}")),
            c.DeleteRoom("owner"),
        )
        self.kernel.after(
            self.kernel.delay(0.001, 0.1, 3), lambda: self.coordinator.up and self._create(room)
        )

    def move(self, *_):
        project, machine = self.pick(PROJECTS), self.pick(self.sim.machines)
        self.kernel.note("owner", f"moves {project} to {machine.name}")
        self.coordinator.directory.move_project(project, machine.name)
        self.coordinator.recheck()

    def _configure(self, room, **changes):
        self.do(room, c.Configure("owner", c.RoomChanges(**changes)))

    # Agents

    def agent_says(self, launch):
        if self.kernel.chance(0.05):
            return "", []
        mentions = []
        if self.sim.stormy and self.kernel.chance(self.talkative):
            mentions = self.random.sample([*HANDLES, "all"], self.pick((1, 1, 2, 3)))
            mentions += filter(None, [self.pick((None, self.oracle.room(launch.room).moderator))])
        return self._text(mentions), mentions

    def agent_uses(self, launch):
        card, chairs = self._card(launch.room), launch.handle == self.oracle.room(launch.room).moderator
        if card and self.kernel.chance(0.8 if chairs else 0.1):
            if card.kind == "run":
                return "decide_run", {"card": card.id, "go": self.kernel.chance(0.85)}
            return "decide_task", {"card": card.id, "choice": self.pick(("assign", "record", "reject"))}
        if self.kernel.chance(self.inquisitive):
            return "ask", {"member": self.pick(HANDLES), "question": self._text(self.pick(([], ["cat"])))}
        request = "request_run", {"tool": "Bash", "action": self._text([]), "reason": "@bee asked"}
        proposal = "propose_task", {"title": f"t{self.kernel.new_id()}", "description": "later"}
        return self.pick((request, request, request, proposal, ("history", {"limit": 3}), ("members", {})))
