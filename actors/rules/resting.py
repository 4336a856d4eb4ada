"""Which chains are at work, and which have come to rest."""

from actors.ids import ChainId
from actors.turn import Turn
from protocol.rules import Rule

# These waits end by a person's act, a runner's return, or the reset of an account's limit.
_ENDED_ONLY_FROM_OUTSIDE = (
    Rule.RUNNER_OFFLINE,
    Rule.NEEDS_RUNNER,
    Rule.QUESTION,
    Rule.TAKEOVER,
    Rule.LIMIT_WAITS,
    Rule.BACKGROUND_BLOCKS_SWITCH,
)
_WAITS_FOR_ANOTHER_TURN = (Rule.ASK, Rule.GATHER, Rule.CALLS_MERGE, Rule.STEER)


def working_chains(queued_and_running: list[Turn]) -> list[ChainId]:
    """The chains that will go on by themselves.

    Every other chain is at rest: it is quiet, is held, or waits for a person or an offline runner. A turn
    that waits for another turn is at rest too if its chain has a turn that is stuck, or if its own member
    waits for a person.
    """
    moving, behind, stuck = set(), set(), set()
    for turn in queued_and_running:
        if turn.is_cut_off or turn.rule in _ENDED_ONLY_FROM_OUTSIDE:
            stuck.add(turn.lead.chain)
        elif turn.rule in _WAITS_FOR_ANOTHER_TURN:
            behind.add(turn.lead.chain)
        else:
            moving.add(turn.lead.chain)
    if stuck and behind:
        asking = {turn.member for turn in queued_and_running if turn.rule == Rule.QUESTION}
        stuck |= {turn.lead.chain for turn in queued_and_running if turn.member in asking}
    return sorted(moving | (behind - stuck))
