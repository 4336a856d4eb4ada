"""Ids that are made of several parts. Only this file knows how they are spelt."""

from typing import NamedTuple, NewType

ChainId = NewType("ChainId", str)
RunId = NewType("RunId", str)


def chain_id(room: str, start: int | RunId) -> ChainId:
    """A chain is named after what started it: a message's number, or a run that an engine began."""
    return ChainId(f"{room}/{start}")


def room_of_chain(chain: str) -> str:
    return chain.partition("/")[0]


def run_id(turn: str, unique: str) -> RunId:
    """Each try at a turn gets a new id, so that a late answer can be told from a current one."""
    return RunId(f"{turn}.{unique}")


def turn_of_run(run: str) -> str:
    """A turn that an engine began by itself has only one run, and takes that run's id as its own."""
    return run.partition(".")[0]


class SessionKey(NamedTuple):
    """What a runner knows a session by."""

    room: str
    session: str

    @property
    def name(self) -> str:
        """The name of its actor."""
        return f"{self.room}/{self.session}"

    @classmethod
    def named(cls, name: str) -> "SessionKey":
        room, _, session = name.partition("/")
        return cls(room, session)


def tool_call_id(caller: SessionKey, unique: str) -> str:
    """It names the session, so that the runner can route the result without remembering the call."""
    return f"{caller.name}/{unique}"


def session_of_tool_call(tool_call: str) -> SessionKey:
    return SessionKey.named(tool_call.rpartition("/")[0])


class Cursor(NamedTuple):
    """How far a watcher has followed a room: the numbers of the last commit and of the last message."""

    rev: int
    seq: int

    @property
    def text(self) -> str:
        return f"{self.rev}.{self.seq}"

    @classmethod
    def read(cls, text: str) -> "Cursor":
        return cls(*map(int, text.split(".")))
