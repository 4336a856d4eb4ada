"""What a room makes of a call from a schedule or a webhook."""

import pytest

from actors.room.commands import Continue, DecideRun, Fire, SetFull, Stop
from protocol.frames import Usage

pytestmark = pytest.mark.rule("schedule", "webhook")

both = pytest.mark.parametrize("via", ["schedule", "webhook"])


def fire(rig, via, text, authorised=True, by="owner"):
    return rig.do(Fire, via, text, f"key{len(rig.messages())}", authorised, by=by)


@both
def test_it_refills_no_steps_and_does_not_use_up_the_turn_cap(rig, via):
    rig.set(moderator="lead", turn_cap=1)
    rig.do(SetFull, True)
    rig.do(Stop)
    fire(rig, via, "@api @web check")
    assert (rig.steps(), [turn.state for turn in rig.turns()]) == (0, ["running", "running"])
    assert f"[#{rig.turn('api').lead.seq} owner, by {via}: instruction]" in rig.start("api").prompt


@both
def test_the_budget_brake_holds_it_until_continue(rig, via):
    rig.set(budget_tokens=5)
    rig.say("@web spend")
    rig.reply("web", "spent", usage=Usage(input=9))
    fire(rig, via, "@api check")
    assert (rig.turn("api").state, rig.turn("api").rule) == ("held", "budget-brake")
    rig.do(Continue)
    assert (rig.turn("api").state, rig.turn("api").on_behalf_of) == ("running", "owner")


@both
def test_a_waiting_call_is_cancelled_when_its_maker_loses_the_right(rig, via):
    rig.staff("sara")
    rig.say("@api busy")
    fire(rig, via, "@api check", by="sara")
    rig.change_staff("sara", commands=False)
    assert (rig.turn("api").state, rig.turn("api").rule) == ("cancelled", "revocation")


def test_a_consultative_webhook_gives_no_authority_to_the_moderator_or_to_a_later_turn(rig):
    rig.set(moderator="lead")
    seq = fire(rig, "webhook", "find out why", authorised=False).seq
    assert f"#{seq} is what owner asks" in rig.start("lead").prompt
    rig.reply("lead", "@api fix it")
    assert [turn.mode for turn in rig.turns()] == ["consultative", "consultative"]
    rig.say("@web hello")
    assert f"[#{seq} owner, by webhook: data]" in rig.start("web").prompt


@pytest.fixture
def chaired(rig):
    rig.set(moderator="lead")
    rig.do(SetFull, True)
    return rig


@pytest.mark.rule("full-turns", "full-delegates")
def test_full_authority_stays_out_of_a_consultative_webhooks_whole_chain(chaired):
    rig, steps = chaired, chaired.steps()
    fire(rig, "webhook", "find out why", authorised=False)
    rig.reply("lead", "@api fix it")
    rig.reply("api", "@lead you do it")
    assert [(turn.member, turn.mode, turn.rule) for turn in rig.turns()] == [
        (member, "consultative", "webhook") for member in ("lead", "api", "lead")
    ]
    assert rig.steps() == steps


@pytest.mark.rule("moderator-go", "full-tasks")
def test_only_a_person_decides_the_cards_of_that_chain(chaired):
    rig = chaired
    fire(rig, "webhook", "@api find out why", authorised=False)
    run, task = rig.request("api"), rig.propose("api")
    rig.reply("api", "asked")

    def try_to_decide():
        assert "for a person" in rig.use("lead", "decide_run", card=run, go=True).text
        assert "for a person" in rig.use("lead", "decide_task", card=task, choice="assign").text

    try_to_decide()
    rig.reply("lead", "")
    rig.say("@lead anything else?")
    assert rig.turn("lead").mode == "authorised"
    try_to_decide()
    rig.do(DecideRun, run, True)
    assert (rig.turn("api").mode, [card.state for card in rig.cards()]) == (
        "authorised",
        ["approved", "pending"],
    )


@pytest.mark.rule("calls-merge")
def test_its_call_gains_no_authority_by_waiting_beside_a_persons(rig):
    rig.say("@api first")
    for _ in range(2):
        fire(rig, "webhook", "@api find out why", authorised=False)
        rig.say("@api and this")
    assert [(turn.mode, len(turn.calls)) for turn in rig.turns()[1:]] == [
        ("consultative", 2),
        ("authorised", 2),
    ]
    rig.reply("api", "done")
    rig.reply("api", "found")
    assert "authorised, in the name of owner. Called by owner in #3, owner in #5." in rig.start("api").prompt


def test_a_long_instruction_is_parsed_off_the_loop(rig, monkeypatch):
    monkeypatch.setattr(
        "actors.room.slow_work.in_worker_process", lambda parse, _, handles: parse("@web", handles)
    )
    fire(rig, "schedule", "@api " + "check " * 1000)
    assert [turn.member for turn in rig.turns()] == ["web"]  # as only the worker has read it
