"""One try at a turn: first a request to the chain and the workspace, then a run on a runner.

A try that is turned away is forgotten, and the next one has a new id.
"""

from msgspec import Struct

from actors.ids import ChainId, RunId
from actors.records import Reason
from protocol.commands import Context
from protocol.frames import Mode, Totals, Usage


class GrantRequest(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Goes to the chain for a running place. The chain passes it on to the workspace, if it names one."""

    run: RunId
    turn: str
    room: str
    chain: ChainId
    allowance_number: int | None = None  # None if the turn does not count against the turn cap
    turn_cap: int | None = None
    concurrency_cap: int | None = None
    workspace: str | None = None  # None for a consultative turn, which holds no workspace
    waiting_since: float | None = None  # set if the turn waits for a busy workspace


class UseOfAsk(Struct, frozen=True, omit_defaults=True):
    """One use of the `ask` tool."""

    question: int  # the number of its message
    member: str
    at: float
    answer: int | None = None
    why_unanswered: str = ""

    @property
    def is_open(self) -> bool:
        return not (self.answer or self.why_unanswered)


class Run(Struct, kw_only=True, omit_defaults=True):
    id: RunId
    mode: Mode
    started: float

    # Where it was sent.
    runner: str
    runner_process: str = ""  # a later process knows the run only from its journal, which may be old
    journal: str
    session: str
    epoch: int
    worktree: str | None = None  # None if it runs in the project's own checkout

    # What it was granted.
    workspace: str | None = None
    allowance_number: int | None = None  # of its chain's turns; None if it did not count
    step_allowance_number: int = 0  # of the room's steps, if it spent one

    # What has happened to it.
    last_message_in_prompt: int = 0
    reached_engine: bool = False
    may_miss_vacancy: bool = False  # if it is refused, the `Vacancy` may have come already, or been lost
    stop_reason: Reason | None = None
    tool_answers: dict[str, str] = {}  # by the id of the tool call, so that a repeated call acts once
    cards: dict[str, str] = {}  # by the id of the engine's request, so that a repeated request makes one
    asks: dict[str, UseOfAsk] = {}  # by the id of the tool call
    was_steered: bool = False
    shared_uploads: list[str] = []
    usage: Usage = Usage()
    context: Context | None = None  # of its session, when it ended
    totals: Totals = Totals()  # of its activity
    activity_is_deleted: bool = False
    long_since: float | None = None  # when it passed the time or the tool calls that people are told of
