"""The verdict for each kind of call, and for calls that merge."""

import pytest

from actors.calls import Call, FromPerson, FromTerminal
from actors.records import Person, Room
from actors.rules.authority import AuthorityFacts, background_authority, judge
from actors.rules.rights import commands, sees
from actors.turn import Verdict

rule = pytest.mark.rule


def standing(member="api", steps=1, kind="room", full=False):
    room = Room(name="main", kind=kind, moderator="lead", full=full)
    return AuthorityFacts(room, member, steps, "owner", lambda person: person in ("ann", "bob"))


def person(name, **more):
    return Call(seq=1, at=0, origin=FromPerson(name), chain=name, starter=name, **more)


def terminal(caller="web", starter="ann", chain="one", moderator=False, full=False, **more):
    origin = FromTerminal(caller, is_moderator=moderator, has_full_authority=full)
    return Call(seq=1, at=0, origin=origin, chain=chain, starter=starter, **more)


def moderator(starter="ann", **more):
    return terminal("lead", starter, moderator=True, **more)


FULL = standing(full=True)


@rule("authorised", "consultative", "moderator-calls", "moderator-go", "full-delegates", "full-turns")
@pytest.mark.parametrize(
    ("call", "now", "verdict"),
    [
        (person("ann"), standing(), ("authorised", "ann", False)),
        (person("ann"), standing(kind="chat"), ("direct-chat", "ann", False)),
        (person("ann"), standing(kind="tasks"), ("tasks-run", "ann", False)),
        (person("ann", card="c"), standing(), ("run-request", "ann", False)),
        (person("gone"), standing(), ("recheck-at-start", None, False)),
        (terminal(), FULL, ("consultative", None, False)),
        (terminal("lead"), FULL, ("consultative", None, False)),
        (moderator(), standing(), ("moderator-calls", "ann", False)),
        (moderator(full=True), FULL, ("moderator-calls", "ann", False)),
        (moderator(card="c"), standing(), ("moderator-go", "ann", False)),
        (moderator("gone"), standing(), ("recheck-at-start", None, False)),
        (moderator(None), FULL, ("consultative", None, False)),
        (moderator(None, full=True), FULL, ("full-delegates", "owner", True)),
        (moderator(None, full=True), standing(), ("consultative", None, False)),
        (moderator(None, full=True), standing(full=True, steps=0), ("consultative", None, False)),
        (terminal("former", None, moderator=True, full=True), FULL, ("consultative", None, False)),
        (terminal(), standing("lead", full=True), ("full-turns", "owner", True)),
        (terminal(), standing("lead"), ("consultative", None, False)),
    ],
)
def test_one_call(call, now, verdict):
    judged = judge([call], now)
    assert judged == Verdict(call, *verdict)
    assert judged.mode == ("authorised" if verdict[1] else "consultative")


@rule("calls-merge", "recheck-at-start")
@pytest.mark.parametrize(
    ("calls", "lead"),
    [
        ([person("ann"), person("bob")], 1),
        ([person("ann"), person("bob", card="c")], 0),
        ([person("ann", card="c"), person("gone"), moderator()], 0),
        ([moderator(), terminal(chain="two")], 0),
        ([moderator(), moderator(chain="two", card="c")], 1),
        ([terminal(), terminal(chain="two")], 1),
        ([person("gone"), terminal()], 0),
    ],
)
def test_which_call_leads(calls, lead):
    for now in (standing(), standing("lead", full=True)):
        assert judge(calls, now).lead == calls[lead]


@rule("calls-merge", "depth-cap")
def test_a_terminals_call_leads_at_the_greatest_depth_of_its_own_chain():
    other = terminal(chain="two", depth=9, waived_brakes=["budget-brake"])
    calls = [
        other,
        terminal(depth=5, depth_counted_from=4, waived_brakes=["turn-cap"]),
        terminal(depth=3, depth_counted_from=0),
    ]
    lead = judge(calls, standing()).lead
    assert (lead.depth, lead.depth - lead.depth_counted_from, lead.waived_brakes) == (5, 3, ["turn-cap"])


@rule("chain-start")
def test_a_persons_call_stays_at_depth_one():
    assert judge([person("ann"), terminal(chain="ann", depth=3)], standing()).lead.depth == 1


@rule("own-chain")
@pytest.mark.parametrize(
    ("authorities", "now", "paid", "name"),
    [
        ([], FULL, True, None),
        (["ann", "ann", "bob"], standing(), False, "bob"),
        (["gone", "bob"], FULL, True, None),
        ([None], FULL, False, "owner"),
        ([None], standing(), True, None),
        ([None], standing(full=True, steps=0), False, None),
        ([None], standing(full=True, steps=0), True, "owner"),
    ],
)
def test_work_goes_on_by_itself_only_while_all_behind_it_stand(authorities, now, paid, name):
    assert background_authority(authorities, now, paid) == name


@rule("staff-visibility", "staff-read-only")
@pytest.mark.parametrize(
    ("rights", "room", "can"),
    [
        ({"owner": True}, {}, (True, True)),
        ({"commands": True, "projects": ["api"]}, {"staff": ["ann"]}, (True, True)),
        ({"commands": True, "projects": ["web"]}, {"staff": ["ann"]}, (False, False)),
        ({"commands": True, "projects": ["api"]}, {}, (False, False)),
        ({"projects": ["api"]}, {"staff": ["ann"]}, (True, False)),
        ({"commands": True, "projects": ["api"]}, {"kind": "chat"}, (True, True)),
        ({"projects": ["api"]}, {"kind": "chat"}, (False, False)),
    ],
)
def test_who_sees_and_who_commands(rights, room, can):
    ann, room = Person(name="ann", **rights), Room(name="main", **room)
    assert (sees(ann, room, ["api"]), commands(ann, room, "api")) == can
    assert not commands(None, room, "api")
