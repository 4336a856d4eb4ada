"""In which mode a turn runs, and in whose name."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from actors.records import Call, Room
from protocol.frames import Mode
from protocol.rules import Rule


class Standing(NamedTuple):
    """All that authority over one member depends on, at one moment."""

    room: Room
    member: str
    steps: int
    owner: str
    commands: Callable[[str], bool]  # whether that person may command the member's project

    @property
    def full(self) -> bool:
        return self.room.full and self.steps > 0


class Verdict(NamedTuple):
    lead: Call  # the turn takes its chain and depth from this call
    rule: Rule
    on_behalf_of: str | None = None
    step: bool = False  # its authority comes from full authority alone

    @property
    def mode(self) -> Mode:
        return "authorised" if self.on_behalf_of else "consultative"


def authority(call: Call, now: Standing) -> Verdict | None:
    """What one call confers by itself, if anything."""
    if call.person:
        rule = Rule.RUN_REQUEST if call.card else _DIRECT[now.room.kind]
        return Verdict(call, rule, call.caller) if now.commands(call.caller) else None
    if call.moderator and call.starter and now.commands(call.starter):
        return Verdict(call, Rule.MODERATOR_GO if call.card else Rule.MODERATOR_CALLS, call.starter)
    if call.full and now.full and call.caller == now.room.moderator:
        return Verdict(call, Rule.FULL_DELEGATES, now.owner, step=True)
    return None


def judge(calls: Sequence[Call], now: Standing) -> Verdict:
    """One verdict for all the calls that wait for a member, given oldest first."""
    # The last person who called directly, then the last who gave Go, then the latest of the terminals.
    latest_first = calls[::-1]
    ranked = sorted(latest_first, key=lambda call: (not call.person, call.person and bool(call.card)))
    verdict = next(filter(None, (authority(call, now) for call in ranked)), None)
    if verdict is None:
        lapsed = any(call.person or (call.moderator and call.starter) for call in calls)
        if now.full and now.member == now.room.moderator:
            verdict = Verdict(ranked[0], Rule.FULL_TURNS, now.owner, step=True)
        else:
            verdict = Verdict(ranked[0], Rule.RECHECK_AT_START if lapsed else Rule.CONSULTATIVE)
    lead = verdict.lead
    if lead.person:
        return verdict
    # Else a shallow call could carry a deep one past the depth cap.
    kin = [call for call in calls if call.chain == lead.chain]
    depth = max(call.depth for call in kin)
    floor = depth - max(call.depth - call.floor for call in kin)
    waived = sorted({rule for call in kin for rule in call.waived})
    return verdict._replace(lead=replace(lead, depth=depth, floor=floor, waived=waived))


def own_authority(backers: Sequence[str | None], now: Standing, paid: bool) -> str | None:
    """In whose name an authorised process may go on by itself: all who may have begun its work must stand."""
    full = now.room.full and (paid or now.steps > 0)
    if not backers or not all(now.commands(backer) if backer else full for backer in backers):
        return None
    return backers[-1] or now.owner


_DIRECT = {"room": Rule.AUTHORISED, "chat": Rule.DIRECT_CHAT, "tasks": Rule.TASKS_RUN}
