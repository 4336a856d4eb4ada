"""What a room owns, and the unit of work that a handler fills: records to commit, then things to do."""

import uuid
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

from actors.actor import Address, World
from actors.grants import Ask
from actors.lines import words
from actors.ports import Ports
from actors.records import (
    LIVE,
    Line,
    Member,
    Message,
    Record,
    Spending,
    Step,
    Turn,
    TurnState,
)
from actors.room.commands import own_room_settings
from actors.rules import rights
from actors.rules.authority import Standing
from actors.rules.brakes import Spent, day_of, spending_brakes
from actors.rules.names import pick
from protocol.errors import NotFound
from protocol.frames import Progress, Status, ToRunner, Usage
from protocol.rules import Rule

R = TypeVar("R", bound=Record)

MAX_STORY = 50


def new_session() -> str:
    return str(uuid.uuid4())


class Parked(NamedTuple):
    """Why a turn was turned away. It is not tried again until there is word that this has changed."""

    rule: Rule
    line: Line
    for_project: bool  # it stands in the project's line, and `Free` is that word


class RoomState:
    def __init__(self, address: Address, world: World, ports: Ports) -> None:
        self.address = address
        self.name = name = address.name
        self.world = world
        self.now = world.now()  # one moment for all that a handler decides
        self.store, self.directory, self.link, self.feed = ports
        self._put: dict[int, Record] = {}
        self._drop: list[Record] = []
        self._effects: list[Callable[[], None]] = []

        self.tally = self.store.tally(name)
        self.members = {member.handle: member for member in self.store.members(name)}
        own = own_room_settings(name)
        if settings := self.store.room(name):
            self.settings = settings
        elif own and own[1] in self.directory.projects:
            self.settings, project = self.save(own[0]), own[1]
            member = Member(room=name, handle=project, project=project, session=new_session())
            self.members[project] = self.save(member)
        else:
            raise NotFound(f"there is no room {name}")
        self.turns = {turn.id: turn for turn in self.store.live_turns(name)}  # oldest first
        self.cards = {card.id: card for card in self.store.pending_cards(name)}
        self.halts = {halt.session: halt for halt in self.store.halts(name)}
        self.spent = Spent(day_of(self.now))
        for spending in self.store.spending(name, self.spent.day):
            self._count(spending.usage)

        # None of this needs to outlive the actor.
        self.asking: dict[str, Ask] = {}  # by turn
        self.parked: dict[str, Parked] = {}  # by turn
        self.unparkable: set[str] = set()  # runs whose `Vacancy` may be lost, or may have come already
        self.lined: dict[str, str] = {}  # the project in whose line each turn stands
        self.chains: set[str] = set()  # those that have been asked, and not yet told `Quiet`
        self.drafts: dict[str, Progress] = {}  # by turn
        self.statuses: dict[str, Status] = {}  # by member
        self.written: dict[str, deque[float]] = {}  # when each person's latest messages came

    # Reading

    def member(self, handle: str) -> Member:
        return self.members[pick(handle.removeprefix("@"), self.members, "member")]

    def member_of(self, turn: Turn) -> Member | None:
        """Unless it has left, or has a new session by now."""
        member = self.members.get(turn.member)
        same = member and (member.session == turn.session or self.settings.kind == "tasks")
        return member if same else None

    def in_state(self, *states: TurnState) -> list[Turn]:
        return [turn for turn in self.turns.values() if turn.state in states]

    def runner_of(self, project: str) -> str | None:
        runner = self.directory.runners.get(self.directory.projects[project].runner or "")
        return runner.name if runner and runner.key else None

    def shows_alive(self, handle: str) -> bool:
        return handle in self.statuses and self.statuses[handle].phase != "cold"

    def commands(self, person: str, project: str) -> bool:
        return rights.commands(self.directory.people.get(person), self.settings, project)

    def standing(self, handle: str, project: str) -> Standing:
        commands = partial(self.commands, project=project)
        return Standing(self.settings, handle, self.tally.steps, self.directory.owner, commands)

    def spending_brakes(self, project: str) -> list[Rule]:
        return spending_brakes(self.settings, self.directory.projects[project], self.spent, self.now)

    # Changing

    def save(self, record: R) -> R:
        self._put[id(record)] = record
        return record

    def drop(self, record: Record) -> None:
        self._put.pop(id(record), None)
        self._drop.append(record)

    def append(self, **fields: Any) -> Message:
        self.tally.seq += 1
        return self.save(Message(room=self.name, seq=self.tally.seq, at=self.now, **fields))

    def announce(self, said: Line, **fields: Any) -> Message:
        return self.append(kind="system", author="system", text=words(said), line=said, **fields)

    def move(self, turn: Turn, state: TurnState, rule: Rule, why: Line) -> None:
        """Every change of a turn's state, or of why it is in it, passes here and joins its story."""
        last = turn.story[-1] if turn.story else None
        if last and (last.state, last.rule, last.line) == (state, rule, why):
            return
        turn.state = state
        turn.story = [*turn.story[1 - MAX_STORY :], Step(self.now, state, rule, why)]
        self.save(turn)
        if state != "queued":
            self.parked.pop(turn.id, None)
        if state not in LIVE:
            turn.ended = self.now
            del self.turns[turn.id]
            self.drafts.pop(turn.id, None)

    def park(self, turn: Turn, rule: Rule, why: Line, for_project: bool = False) -> None:
        self.move(turn, "queued", rule, why)
        self.parked[turn.id] = Parked(rule, why, for_project)

    def unpark(self, member: Member) -> None:
        self.parked = {id: why for id, why in self.parked.items() if self.turns[id].member != member.handle}

    def show_cold(self, member: Member) -> None:
        if self.statuses.pop(member.handle, None):
            self.feed.streamed(self.name, member.handle, Status(self.name, member.session, "cold"))

    def spend(self, turn: Turn, usage: Usage) -> None:
        turn.usage = usage
        self._count(usage)
        self.save(Spending(room=self.name, member=turn.member, day=self.spent.day, usage=usage))

    def _count(self, usage: Usage) -> None:
        day = day_of(self.now)
        before = self.spent if self.spent.day == day else Spent(day)
        self.spent = Spent(day, before.tokens + usage.tokens, before.cost + usage.cost)

    # Acting, once the changes are on disk

    def tell(self, kind: str, name: str, message: object) -> None:
        self._effects.append(partial(self.world.tell, Address(kind, name), message))

    def ask(self, ask: Ask) -> None:
        """Nothing rests on it until the answer, so it travels during the commit, if it overtakes nothing."""
        if self._effects:
            self.tell("chain", ask.chain, ask)
        else:
            self.world.tell(Address("chain", ask.chain), ask)

    def send(self, runner: str, frame: ToRunner) -> None:
        self._effects.append(partial(self.link.send, runner, frame))

    @property
    def changed(self) -> bool:
        return bool(self._put or self._drop or self._effects)

    def commit(self) -> None:
        put, drop, effects = list(self._put.values()), self._drop, self._effects
        self._put, self._drop, self._effects = {}, [], []
        if put or drop:
            self.tally.rev += 1
            for record in put:
                if hasattr(record, "rev"):
                    record.rev = self.tally.rev
            self.store.commit([*put, self.tally], drop)
        try:
            for effect in effects:
                effect()
        finally:  # a rebuilt room repeats its effects, but not this
            if put or drop:
                self.feed.committed(self.tally, [*put, *drop])
