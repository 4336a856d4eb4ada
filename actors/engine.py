"""The port through which a session drives a coding agent, whichever it is.

No method blocks. The engine answers with events, in order, on the event loop. Each run that was sent or
began gets one `Finished`, unless `Exited` comes first. `Exited` always comes, once, and last.
"""

from collections.abc import Callable
from typing import Any, Protocol

from msgspec import Struct

from protocol.commands import Context, EngineCommand
from protocol.frames import Kind, Mode, Outcome, Usage, Window
from protocol.questions import Request, Response
from protocol.rules import Rule

NO_USAGE = Usage()


class Launch(Struct, frozen=True):
    """What a session asks of a new process. The runner adds folder, command and secrets from its config."""

    room: str
    session: str
    kind: Kind
    project: str
    handle: str
    mode: Mode
    brief: str
    resume: bool  # memory must exist; if it does not, the engine exits with the rule memory-lost
    model: str | None
    effort: str | None
    copy_of: str | None = None  # unless it resumes, the session begins as a copy of this one


class Engine(Protocol):
    @property
    def pid(self) -> int | None: ...

    def send(self, run: str, prompt: str) -> None:
        """Only after `Ready`, and only when no run that was sent is open."""

    def send_command(self, run: str, prompt: str, command: str) -> None:
        """Like `send`, and the run is then that command. If the engine has no such command, only `send`."""

    def tune(self, model: str | None, effort: str | None) -> None: ...

    def answer(self, id: str, response: Response) -> None:
        """Answers an `AskedPerson`. One that is no longer open is ignored."""

    def steer(self, run: str, messages: dict[int, str]) -> None:
        """These wait for the run's next tool boundary, in place of any that were waiting."""

    def interrupt(self) -> None:
        """As Esc does. An engine may ignore it; `close` it cannot."""

    def close(self) -> None:
        """Ask, then TERM, then KILL: the process and all that it started are gone within seconds."""

    def close_but_spare_jobs(self) -> None:
        """Like `close`, except that jobs which the agent has detached live on. `Exited` hands them over."""


class SparedJobs(Protocol):
    def end(self, then: Callable[[list[str]], None]) -> None:
        """`then` is called on the loop once they are gone, with the names of those that were still alive."""


class Ready(Struct, frozen=True):
    """The process is up, is new enough, and has its memory."""


class Woke(Struct, frozen=True):
    """The engine has begun a run by itself, under this new id."""

    run: str


class Wrote(Struct, frozen=True):
    """More text. The reply is all of these since the last `SetAside`, joined."""

    run: str
    text: str


class SetAside(Struct, frozen=True):
    """The text so far is narration, because the agent has gone on with its work."""

    run: str


class ToolBegan(Struct, frozen=True):
    """This, `ToolEnded` and `Spent` may follow their run's `Finished` while there is background work."""

    run: str
    id: str
    tool: str
    subject: str  # what it works on
    input: dict[str, Any]
    parent: str | None = None  # the call that started the subagent which makes this one


class ToolEnded(Struct, frozen=True):
    run: str
    id: str
    failed: bool
    output: str


class Spent(Struct, frozen=True):
    """Usage that no other event counts, `Finished` included."""

    run: str
    usage: Usage


class Noted(Struct, frozen=True):
    """Something for the run's activity that the agent did not write, such as a hook's objection."""

    run: str
    text: str


class Warned(Struct, frozen=True):
    """Something has weakened the run, and the room must be told."""

    run: str
    warning: str


class Troubled(Struct, frozen=True):
    """Trouble that has not ended the run, such as a retry; "" when it is over."""

    run: str
    notice: str


class AskedPerson(Struct, frozen=True):
    """The run waits for a person, until `answer` is called or the run ends."""

    run: str
    id: str
    request: Request


class DroppedRequest(Struct, frozen=True):
    run: str
    id: str


class Steered(Struct, frozen=True):
    """The run has been given these messages."""

    run: str
    messages: list[int]


class Finished(Struct, frozen=True):
    """Any `Background` that this run caused comes before it."""

    run: str
    outcome: Outcome
    reason: str = ""
    usage: Usage = NO_USAGE
    # For a failure, fresh-start means that the session's history may be its cause. A run that the account's
    # limit refused before it had done anything has the outcome "refused", and the rule limit-waits.
    rule: Rule | None = None


class Background(Struct, frozen=True):
    """All live background work and pending wake-ups, each described in a few words."""

    work: list[str]


class QuotaRead(Struct, frozen=True):
    used: float  # of the five-hour quota
    resets_at: float
    week: Window = Window()
    spent_until: float = 0.0


class ContextRead(Struct, frozen=True):
    run: str
    context: Context


class CommandsListed(Struct, frozen=True):
    commands: list[EngineCommand]


class Exited(Struct, frozen=True):
    """The process and all that it started are gone. Unless it was closed, the reason says what to do."""

    reason: str = ""
    rule: Rule | None = None
    ended_jobs: list[str] = []  # those that the agent had detached
    spared_jobs: SparedJobs | None = None


Worked = SetAside | ToolBegan | ToolEnded | Spent | Noted | Warned
Event = (
    Ready
    | Woke
    | Wrote
    | Worked
    | Troubled
    | Steered
    | AskedPerson
    | DroppedRequest
    | Finished
    | Background
    | QuotaRead
    | ContextRead
    | CommandsListed
    | Exited
)
