"""Keeps a runner's disk free of what has been deleted, and of what nothing needs any more.

A sweep has three steps. The coordinator sends `Sweep`, with what must be erased. The runner erases that, and
answers with `Holdings`, a list of all that it still holds. The coordinator then names in `Discard` the part
of that list that can go. Every connection begins with a sweep, so a lost frame only delays it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from msgspec.structs import replace

from actors.actor import Actor, Address, World
from actors.ids import SessionKey
from actors.session.ports import Shutdown
from protocol.frames import Discard, Erase, Holdings, Sweep
from runner.journal import Journal
from runner.leftovers import Leftovers

SWEEPER = Address("sweeper", "disk")

LOOK_AGAIN = 0.2  # seconds between looks at the sessions that a sweep waits for


class SweeperPorts(NamedTuple):
    leftovers: Leftovers
    journal: Journal
    drop_project: Callable[[str], None]
    erase_checkpoints: Callable[[list[Erase]], list[Erase]]  # it blocks, and returns those that are done
    send: Callable[[Holdings], None]


class ScrubJournal(NamedTuple):
    """The sweeper mails itself one for each portion of the journal, so that no Stop waits for the whole."""

    after: int
    then: Callable[[], Holdings]


class Sweeper(Actor):
    def __init__(self, world: World, address: Address, ports: SweeperPorts) -> None:
        super().__init__(world, address)
        self._ports = ports
        self._sessions_to_erase: set[str] = set()
        self._checkpoints_to_erase: list[Erase] = []
        self._sweep_is_due = False
        self._working = False  # the journal is being scrubbed, or a worker thread is erasing and listing

    def load(self) -> None:
        """The coordinator remembers what is still to be erased, and says it again at its next sweep."""

    @property
    def finished(self) -> bool:
        return not (self._sweep_is_due or self._working)

    def describe(self) -> tuple[str, dict[str, Any]]:
        return "erasing" if self._working else "waiting", {"sessions": len(self._sessions_to_erase)}

    def handle(self, message: object) -> None:
        match message:
            case Sweep():
                self._sweep_is_due = True
                for erase in message.erase:
                    self._take(erase)
            case ScrubJournal():
                self._scrub_portion(message)
            case Holdings():
                self._working = False
                self._ports.send(message)
            case Discard():
                self._discard(message)
                return
        if self._sweep_is_due and not self._working:
            self._sweep_when_quiet()

    def _take(self, erase: Erase) -> None:
        match erase.kind:
            case "session":
                self._sessions_to_erase.add(erase.name)
                if live := self._live_sessions().get(erase.name):
                    self.world.tell(live, Shutdown())
            case "project":
                self._ports.drop_project(erase.name)
            case "turn" | "room" if erase not in self._checkpoints_to_erase:
                self._checkpoints_to_erase.append(erase)

    def _sweep_when_quiet(self) -> None:
        """An engine writes its transcript until it exits, and a reply is needed until its `Ack`."""
        leftovers, journal, sessions = self._ports.leftovers, self._ports.journal, self._sessions_to_erase
        if not sessions.isdisjoint(self._live_sessions()) or journal.unacknowledged():
            self._look_again()
            return

        checkpoints, self._checkpoints_to_erase = self._checkpoints_to_erase, []

        def erase_and_list() -> Holdings:
            erased = [Erase("session", name) for name in sorted(sessions) if leftovers.erase_session(name)]
            if checkpoints:
                erased += self._ports.erase_checkpoints(checkpoints)
            return Holdings(leftovers.held(), erased)

        self._sessions_to_erase, self._sweep_is_due, self._working = set(), False, True
        self._scrub_portion(ScrubJournal(0, erase_and_list))

    def _scrub_portion(self, scrub: ScrubJournal) -> None:
        if (after := self._ports.journal.scrub(scrub.after)) is None:
            self.world.off_loop(self.address, scrub.then)
        else:
            self.world.tell(self.address, ScrubJournal(after, scrub.then))

    def _discard(self, discard: Discard) -> None:
        """This is not left to a thread, which could remove a file that a later turn has just found there."""
        leftovers, live = self._ports.leftovers, self._live_sessions()
        for gone in discard.gone:
            leftovers.discard(replace(gone, sessions=[name for name in gone.sessions if name not in live]))
        leftovers.keep_only_memory(set(discard.archived) - live.keys())
        leftovers.remove_empty_rooms({SessionKey.named(address.name).room for address in live.values()})
        if not live.keys().isdisjoint(discard.archived):  # it is still closing
            self._sweep_is_due = True
            self._look_again()

    def _look_again(self) -> None:
        self.world.alarm(self.address, self.world.now() + LOOK_AGAIN)

    def _live_sessions(self) -> dict[str, Address]:
        return {SessionKey.named(address.name).session: address for address in self.world.running("session")}
