"""In which mode a turn runs, and in whose name."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from actors.calls import Call, FromPerson, FromSchedule, FromTerminal, FromWebhook
from actors.records import Room
from actors.turn import Verdict
from protocol.rules import Rule


class AuthorityFacts(NamedTuple):
    """All that authority over one member depends on, at one moment."""

    room: Room
    member: str
    steps: int
    owner: str
    commands: Callable[[str], bool]  # whether that person may command the member's project

    @property
    def full_authority_applies(self) -> bool:
        return self.room.full and self.steps > 0


def authority(call: Call, now: AuthorityFacts) -> Verdict | None:
    """Returns the authority that this call gives by itself, or None if it gives none."""
    origin = call.origin
    if call.is_kept_consultative:
        return None
    if isinstance(origin, FromPerson) and now.commands(origin.caller):
        rule = Rule.RUN_REQUEST if call.card else now.room.behaviour.rule_of_persons_call
        return Verdict(call, rule, origin.caller)
    if isinstance(origin, FromSchedule | FromWebhook) and now.commands(origin.caller):
        return Verdict(
            call, Rule.SCHEDULE if isinstance(origin, FromSchedule) else Rule.WEBHOOK, origin.caller
        )
    if isinstance(origin, FromTerminal) and origin.is_moderator:
        if call.starter and now.commands(call.starter):
            return Verdict(call, Rule.MODERATOR_GO if call.card else Rule.MODERATOR_CALLS, call.starter)
        if origin.has_full_authority and now.full_authority_applies and origin.caller == now.room.moderator:
            return Verdict(call, Rule.FULL_DELEGATES, now.owner, spends_step=True)
    return None


def judge(calls: Sequence[Call], now: AuthorityFacts) -> Verdict:
    """Returns one verdict for all the calls that wait for a member, which are given oldest first.

    The verdict names one of them as the lead: the call whose chain and authority the turn takes.
    """
    if len(calls) == 1:
        return _best_verdict(calls, now)
    latest_first = calls[::-1]  # sorting keeps this order among calls of one rank
    verdict = _best_verdict(sorted(latest_first, key=_rank), now)
    lead = verdict.lead
    if lead.origin.is_person_speaking:
        return verdict
    # The lead takes the greatest depth in its chain. Otherwise a deep call could pass the depth cap by
    # merging with a shallow one.
    same_chain = [call for call in calls if call.chain == lead.chain]
    depth = max(call.depth for call in same_chain)
    counted_depth = max(call.depth - call.depth_counted_from for call in same_chain)
    waived = sorted({brake for call in same_chain for brake in call.waived_brakes})
    lead = replace(lead, depth=depth, depth_counted_from=depth - counted_depth, waived_brakes=waived)
    return replace(verdict, lead=lead)


def _rank(call: Call) -> int:
    """People who called directly come first, then people who gave Go, then everything else."""
    if not call.origin.is_person_speaking:
        return 2
    return 1 if call.card else 0


def _best_verdict(best_first: Sequence[Call], now: AuthorityFacts) -> Verdict:
    for call in best_first:
        if verdict := authority(call, now):
            return verdict
    lead = best_first[0]
    # A call that must stay consultative merges only with others of that kind, so the lead speaks for all.
    if lead.is_kept_consultative:
        return Verdict(lead, Rule.WEBHOOK)
    if now.full_authority_applies and now.member == now.room.moderator:
        return Verdict(lead, Rule.FULL_TURNS, now.owner, spends_step=True)
    if any(map(_once_had_authority, best_first)):
        return Verdict(lead, Rule.RECHECK_AT_START)
    return Verdict(lead, Rule.CONSULTATIVE)


def _once_had_authority(call: Call) -> bool:
    if isinstance(call.origin, FromTerminal):
        return call.origin.is_moderator and call.starter is not None
    return call.origin.commander is not None


def background_authority(
    authorities: Sequence[str | None], now: AuthorityFacts, step_is_paid: bool
) -> str | None:
    """Returns the person in whose name an authorised process may begin a turn by itself, if anyone.

    The room cannot know which of the earlier turns began the work, so all of their authorities must stand.
    """
    full = now.room.full and (step_is_paid or now.steps > 0)
    if not authorities or not all(now.commands(person) if person else full for person in authorities):
        return None
    return authorities[-1] or now.owner
