"""A turn, its phases, and everything that may happen to it next.

`TRANSITIONS` is the whole life of a turn. `Turn.enter` refuses any change that is not in it, and only
`actors.room.turns.Turns` calls that. A turn begins as QUEUED, or as RUNNING if its engine began it.

`Turn.validate` says what data each phase has. The simulator calls it on every turn that is saved, and
the tests' rig on every live turn. The daemon does not, so that a stray field cannot put a room out of use.
"""

from enum import StrEnum
from typing import Literal

from msgspec import Struct, field

from actors.calls import Call, FromEngine
from actors.records import Reason, Record, Wording
from actors.run import GrantRequest, Run
from protocol.changes import Changes
from protocol.frames import Mode, Usage
from protocol.rules import Rule

MAX_STORY = 50  # decisions that are kept for one turn


class Phase(StrEnum):
    # It tries to start as soon as the room sees nothing in its way. In its way may be an offline runner,
    # its member's earlier turn, an unconfirmed Stop, or replies that the moderator is gathering.
    QUEUED = "queued"
    REQUESTING = "requesting"  # it has asked the chain for a place, and the workspace if it is authorised

    # A try was turned away. The turn holds nothing, and does not try again until something has changed.
    WAITING_FOR_PLACE = "waiting-for-place"
    WAITING_FOR_WORKSPACE = "waiting-for-workspace"
    WAITING_FOR_SESSION = "waiting-for-session"
    WAITING_FOR_BACKGROUND = "waiting-for-background"
    WAITING_FOR_BACKGROUND_OR_WORKSPACE = "waiting-for-background-or-workspace"
    HELD = "held"

    # Its one message was sent now, and waits for a tool boundary of its member's running turn.
    STEERING = "steering"

    # A runner has it.
    RUNNING = "running"
    WAITING_FOR_PERSON = "waiting-for-person"  # to decide its card; it keeps its place and its workspace
    ASKING = "asking"  # it waits for a member's answer, with its workspace but with no place in the chain
    STOPPING = "stopping"  # it may no longer use the room's tools, and its reply will call nobody
    CUT_OFF = "cut-off"  # it has given back its place in the chain, and keeps its workspace
    CUT_OFF_WHILE_STOPPING = "cut-off-while-stopping"

    # It has ended.
    DONE = "done"
    INTERRUPTED = "interrupted"
    FAILED = "failed"
    ABANDONED = "abandoned"  # it failed without its runner's word, which may still come
    CANCELLED = "cancelled"


_WHILE_WAITING = {
    Phase.HELD: "the depth cap, the quota brake or the budget brake now holds its call",
    Phase.CANCELLED: "its calls were stopped, withdrawn or revoked, or were merged into another turn",
}
_GIVEN_UP = "a person gave it up, its project moved, its runner lost its journal, or a backup was restored"

# From each phase: the phases that may follow, and when. A turn that was turned away also goes back to
# QUEUED whenever its calls change, a runner returns, or its room is loaded again.
TRANSITIONS: dict[Phase, dict[Phase, str]] = {
    Phase.QUEUED: {
        Phase.REQUESTING: "nothing is in its way",
        Phase.STEERING: "a commander sent its message now",
        Phase.FAILED: "a backup was restored, so it may have run since",
        **_WHILE_WAITING,
    },
    Phase.REQUESTING: {
        Phase.RUNNING: "it got its place, and either got its workspace or runs consultatively",
        Phase.QUEUED: "the answer was lost, or no longer fits the turn",
        Phase.WAITING_FOR_PLACE: "the chain is at its concurrency cap",
        Phase.WAITING_FOR_WORKSPACE: "the workspace is busy, and it is a Go, a direct chat or a task",
        **_WHILE_WAITING,
        Phase.HELD: "the chain is at its turn cap, or another brake now holds its call",
    },
    Phase.WAITING_FOR_PLACE: {
        Phase.QUEUED: "a place came free, or a person pressed Continue",
        **_WHILE_WAITING,
    },
    Phase.WAITING_FOR_WORKSPACE: {
        Phase.QUEUED: "the workspace is free, and it is first in the line",
        **_WHILE_WAITING,
    },
    Phase.WAITING_FOR_SESSION: {
        Phase.QUEUED: "the runner announced a vacancy",
        **_WHILE_WAITING,
    },
    Phase.WAITING_FOR_BACKGROUND: {
        Phase.QUEUED: "the background work ended, or the turn's authority changed",
        **_WHILE_WAITING,
    },
    Phase.WAITING_FOR_BACKGROUND_OR_WORKSPACE: {
        Phase.QUEUED: "the background work ended, or the workspace is free so it can run in that work's mode",
        **_WHILE_WAITING,
    },
    Phase.STEERING: {
        Phase.QUEUED: "the running turn ended before it reached a tool boundary",
        Phase.CANCELLED: "the running turn took its message, or its call was stopped, withdrawn or revoked",
        Phase.FAILED: "a backup was restored, so it may have run since",
    },
    Phase.HELD: {
        Phase.QUEUED: "a person pressed Continue",
        Phase.CANCELLED: "its calls were stopped or withdrawn, or the card of its Go was closed",
        Phase.FAILED: "a backup was restored, so it may have run since",
    },
    Phase.RUNNING: {
        Phase.WAITING_FOR_PERSON: "it asked a question, presented a plan, or made a call that is guarded",
        Phase.DONE: "the engine finished",
        Phase.FAILED: "the engine or the runner failed, or the runner cannot be sure that it never ran",
        Phase.QUEUED: "the runner refused it, for never arriving, for lost memory or for a spent limit",
        Phase.WAITING_FOR_SESSION: "the runner refused it, because its sessions, or this one, have work",
        Phase.WAITING_FOR_BACKGROUND: "the runner refused it, because of background work in the other mode",
        Phase.WAITING_FOR_BACKGROUND_OR_WORKSPACE: "the same, and only a busy workspace made it consultative",
        Phase.CANCELLED: "the runner refused it, because its engine can take no consultative turn",
        Phase.STOPPING: "it was stopped, its session was closed, or it began by itself and may not go on",
        Phase.ASKING: "it put a question to a member, or its runner is back while that question is open",
        Phase.CUT_OFF: "its runner has been silent for 60 seconds",
        Phase.ABANDONED: _GIVEN_UP,
    },
    Phase.ASKING: {
        Phase.RUNNING: "the answer came, could never come, or has not come in 10 minutes",
        Phase.DONE: "the engine gave up waiting, and finished",
        Phase.FAILED: "the engine or the runner failed",
        Phase.STOPPING: "it was stopped, or its session was closed",
        Phase.CUT_OFF: "its runner has been silent for 60 seconds",
        Phase.ABANDONED: _GIVEN_UP,
    },
    Phase.WAITING_FOR_PERSON: {
        Phase.RUNNING: "each of its cards was decided, was taken back, or has waited for 30 minutes",
        Phase.DONE: "the engine finished while a subagent in the background was asking",
        Phase.FAILED: "the engine or the runner failed",
        Phase.STOPPING: "it was stopped, or its session was closed",
        Phase.CUT_OFF: "its runner has been silent for 60 seconds",
        Phase.ABANDONED: _GIVEN_UP,
    },
    Phase.STOPPING: {
        Phase.INTERRUPTED: "the runner ended it",
        Phase.DONE: "the engine finished before the Stop arrived",
        Phase.CUT_OFF_WHILE_STOPPING: "its runner has been silent for 60 seconds",
        Phase.ABANDONED: _GIVEN_UP,
    },
    Phase.CUT_OFF: {
        Phase.RUNNING: "its runner was heard again",
        Phase.CUT_OFF_WHILE_STOPPING: "it was stopped, or its session was closed",
        Phase.ABANDONED: _GIVEN_UP,
    },
    Phase.CUT_OFF_WHILE_STOPPING: {
        Phase.STOPPING: "its runner was heard again",
        Phase.ABANDONED: _GIVEN_UP,
    },
    Phase.ABANDONED: {Phase.FAILED: "its runner's word came late; the reply is recorded, and calls nobody"},
    Phase.DONE: {},
    Phase.INTERRUPTED: {},  # Retry makes a new turn, here and after a failure
    Phase.FAILED: {},
    Phase.CANCELLED: {},
}

TURNED_AWAY = frozenset(
    {
        Phase.WAITING_FOR_PLACE,
        Phase.WAITING_FOR_WORKSPACE,
        Phase.WAITING_FOR_SESSION,
        Phase.WAITING_FOR_BACKGROUND,
        Phase.WAITING_FOR_BACKGROUND_OR_WORKSPACE,
    }
)
WAITING_ON_WORKSPACE = frozenset({Phase.WAITING_FOR_WORKSPACE, Phase.WAITING_FOR_BACKGROUND_OR_WORKSPACE})
_STOPPING = frozenset({Phase.STOPPING, Phase.CUT_OFF_WHILE_STOPPING})
_CUT_OFF = frozenset({Phase.CUT_OFF, Phase.CUT_OFF_WHILE_STOPPING})

# People and programs see a turn's state, which follows from its phase.
TurnState = Literal["queued", "held", "running", "done", "interrupted", "failed", "cancelled"]
LIVE = ("queued", "held", "running")
_PHASES_OF_STATE: dict[TurnState, set[Phase]] = {
    "queued": {Phase.QUEUED, Phase.REQUESTING, Phase.STEERING, *TURNED_AWAY},
    "held": {Phase.HELD},
    "running": {Phase.RUNNING, Phase.WAITING_FOR_PERSON, Phase.ASKING, *_STOPPING, *_CUT_OFF},
    "done": {Phase.DONE},
    "interrupted": {Phase.INTERRUPTED},
    "failed": {Phase.FAILED, Phase.ABANDONED},
    "cancelled": {Phase.CANCELLED},
}
_STATE_OF_PHASE = {phase: state for state, phases in _PHASES_OF_STATE.items() for phase in phases}


class InvalidTransition(Exception):
    """A fault in the room's own code. The room fails, and is rebuilt from what is on disk."""


class Verdict(Struct, frozen=True, omit_defaults=True):
    """On what authority a turn runs. It is judged again at each try, and stays fixed while the turn runs."""

    lead: Call  # the turn takes its chain and depth from this call
    rule: Rule
    on_behalf_of: str | None = None
    spends_step: bool = False  # its authority comes from full authority alone

    @property
    def mode(self) -> Mode:
        return "authorised" if self.on_behalf_of else "consultative"


class Decision(Struct, frozen=True):
    """One entry of a turn's story, which `otagh why` prints."""

    at: float
    state: TurnState
    rule: Rule
    line: Wording


class Turn(Record, kw_only=True, omit_defaults=True):
    id: str
    room: str
    member: str
    project: str
    created: float
    calls: list[Call]
    verdict: Verdict
    phase: Phase = Phase.QUEUED
    story: list[Decision] = field(default_factory=list)  # the last entry says why the turn is as it is now
    rev: int = 0
    retry_of: str | None = None

    # While it waits.
    request: GrantRequest | None = None
    turned_away_because: Reason | None = None
    in_line_for: str | None = None  # the workspace in whose line it stands
    steers: str | None = None  # the running turn to which its message was sent now
    continue_line: int | None = None  # the system line whose Continue releases it
    limit_spent_until: float = 0.0  # set if its engine's account refused it

    # From the moment that it is sent to a runner.
    run: Run | None = None
    ended: float | None = None
    reply: int | None = None
    retried: bool = False
    was_given_go: bool = False  # a person asked that its calls be answered with authority after all
    changes: Changes | None = None  # what changed in its workspace while it ran

    def enter(self, phase: Phase) -> None:
        if phase not in TRANSITIONS[self.phase]:
            raise InvalidTransition(f"turn {self.id} cannot go from {self.phase} to {phase}")
        self.phase = phase

    def validate(self) -> None:
        """Check that the turn has the data of its phase, and none that is left over from another."""
        state = self.state
        expectations: dict[str, tuple[object, bool]] = {
            "a request": (self.request, self.phase == Phase.REQUESTING),
            "a reason for being turned away": (self.turned_away_because, self.phase in TURNED_AWAY),
            "a turn to steer": (self.steers, self.phase == Phase.STEERING),
            "a place in a line": (self.in_line_for, bool(self.in_line_for) and state == "queued"),
            "a time of ending": (self.ended, state not in LIVE),
        }
        if state in LIVE:
            expectations["a run"] = (self.run, state == "running")
            expectations["a reason to stop"] = (self.run and self.run.stop_reason, self.is_stopping)
        for what, (value, expected) in expectations.items():
            if (value is not None) != expected:
                problem = "lacks" if expected else "has"
                raise InvalidTransition(f"turn {self.id} is {self.phase}, and {problem} {what}")

    def add_to_story(self, reason: Reason, now: float) -> bool:
        """Returns whether that is news."""
        state = self.state
        if self.story:
            last = self.story[-1]
            if last.state == state and last.line == reason.line:
                return False
        self.story = [*self.story[1 - MAX_STORY :], Decision(now, state, reason.rule, reason.line)]
        return True

    def has_met(self, rule: Rule) -> bool:
        return any(decision.rule == rule for decision in self.story)

    @property
    def state(self) -> TurnState:
        return _STATE_OF_PHASE[self.phase]

    @property
    def is_stopping(self) -> bool:
        return self.phase in _STOPPING

    @property
    def is_cut_off(self) -> bool:
        return self.phase in _CUT_OFF

    @property
    def is_blocked_by_background(self) -> bool:
        return self.state == "queued" and self.rule == Rule.BACKGROUND_BLOCKS_SWITCH

    @property
    def can_take_go(self) -> bool:
        met_busy_project = self.run is not None and self.verdict.rule == Rule.PROJECT_BUSY
        return not self.was_given_go and (met_busy_project or self.is_blocked_by_background)

    @property
    def holds_place(self) -> bool:
        """Whether it counts against its chain's concurrency cap."""
        return self.state == "running" and self.phase is not Phase.ASKING and not self.is_cut_off

    @property
    def was_begun_by_engine(self) -> bool:
        return isinstance(self.verdict.lead.origin, FromEngine)

    @property
    def runs_command(self) -> bool:
        """Such a turn has only that one call."""
        return self.verdict.lead.runs_command

    @property
    def current_run(self) -> Run:
        """The run of a turn that is known to have been sent to a runner."""
        assert self.run, f"turn {self.id} is {self.phase}, and has no run"
        return self.run

    @property
    def lead(self) -> Call:
        return self.verdict.lead

    @property
    def mode(self) -> Mode:
        return self.run.mode if self.run else self.verdict.mode

    @property
    def on_behalf_of(self) -> str | None:
        return self.verdict.on_behalf_of

    @property
    def reason_for_mode(self) -> Reason:
        rule = self.verdict.rule
        return Reason(rule, Wording(rule.value, {"person": self.verdict.on_behalf_of or ""}))

    @property
    def rule(self) -> Rule:
        """The latest rule that decided anything about the turn."""
        return self.story[-1].rule if self.story else self.verdict.rule

    @property
    def started(self) -> float | None:
        return self.run.started if self.run else None

    @property
    def usage(self) -> Usage:
        return self.run.usage if self.run else Usage()
