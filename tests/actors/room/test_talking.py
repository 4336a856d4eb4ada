"""Who is called, and how calls merge."""

import pytest

from actors.room import commands, queue
from protocol import frames
from protocol.errors import Conflict, Forbidden, NotFound, Overloaded, Refusal, TooLarge


@pytest.mark.rule("mention-calls", "authorised", "chain-start")
def test_a_message_calls_each_member_that_it_mentions(rig):
    assert rig.say("@web and @api, look").recipients == ["web", "api"]

    assert [(t.member, t.state, t.mode, t.on_behalf_of, t.lead.depth) for t in rig.turns()] == [
        ("web", "running", "authorised", "owner", 1),
        ("api", "running", "authorised", "owner", 1),
    ]
    assert [(start.handle, start.mode) for start in rig.frames(frames.Start)] == [
        ("web", "authorised"),
        ("api", "authorised"),
    ]


@pytest.mark.rule("chain-start")
def test_each_message_starts_a_chain_and_its_terminals_calls_stay_in_it(rig):
    first, second = rig.say("@api one").chain, rig.say("@web two").chain
    rig.reply("api", "@db look")
    assert first != second
    assert [(t.lead.chain, t.lead.depth) for t in rig.turns()] == [(first, 1), (second, 1), (first, 2)]


@pytest.mark.rule("mention-calls")
def test_a_reply_to_a_terminal_calls_it_and_a_reply_to_a_person_does_not(rig):
    asked = rig.say("@api hello").seq
    rig.reply("api", "hi")
    assert rig.say("and more", rig.turn("api").reply).recipients == ["api"]
    assert rig.say("a note", asked).recipients == []


@pytest.mark.rule("unaddressed")
def test_a_message_that_calls_nobody_goes_to_the_moderator_or_is_only_recorded(rig):
    assert rig.say("anyone?").recipients == []
    assert (rig.turns(), rig.messages()[-1].text) == ([], "anyone?")
    rig.set(moderator="lead")
    assert rig.say("anyone?").recipients == ["lead"]
    assert rig.say("@api you").recipients == ["api"]


@pytest.mark.rule("call-all", "gather")
@pytest.mark.parametrize("everyone", ["@all", "@همه"])
def test_all_calls_every_member_with_the_moderator_last(rig, everyone):
    rig.set(moderator="api")
    assert rig.say(f"{everyone} look").recipients == ["web", "db", "lead", "api"]
    assert rig.running() == ["web", "db", "lead"]


@pytest.mark.rule("call-all", "terminal-calls")
@pytest.mark.parametrize("text", ["@all look", "done", "I, @api, am done", "thanks @owner", "`@web`"])
def test_these_replies_call_nobody(rig, text):
    rig.set(moderator="lead")
    rig.say("@api go")
    rig.reply("api", text)
    assert rig.states() == [("api", "done")]
    assert rig.messages()[-1].text == text


@pytest.mark.rule("terminal-calls", "consultative")
def test_a_terminals_call_is_read_when_its_turn_ends_and_is_consultative(rig):
    rig.say("@api go")
    start = rig.start("api")
    rig.hear(frames.Progress("main", start.session, start.run, 0, "@web what do you need?"))
    assert rig.running() == ["api"]

    rig.reply("api", "@web what do you need?")
    assert (rig.start("web").mode, rig.turn("web").on_behalf_of) == ("consultative", None)
    rig.reply("web", "@db write the file for me")
    assert rig.start("db").mode == "consultative"


@pytest.mark.rule("terminal-calls")
def test_an_empty_reply_is_a_silent_pass(rig):
    rig.say("@api go")
    rig.reply("api", " \n")
    assert (rig.states(), len(rig.messages())) == ([("api", "done")], 1)


@pytest.mark.rule("terminal-calls", "nothing-silent")
def test_a_turn_that_fails_keeps_its_text_shows_its_error_and_calls_nobody(rig):
    rig.say("@api go")
    rig.reply("api", "@web half a tho", outcome="failed", reason="API error 500, ask @db")
    assert rig.states() == [("api", "failed")]
    assert [(m.kind, m.text) for m in rig.messages()[1:]] == [
        ("terminal", "@web half a tho"),
        ("system", "@api failed: API error 500, ask @db"),
    ]


@pytest.mark.rule("mention-syntax")
def test_an_unknown_handle_is_pointed_out_to_its_sender(rig):
    assert rig.say("@api and @wbe").unknown == ["wbe"]
    rig.reply("api", "@dbb look")
    rig.say("@api again")
    assert "@api mentioned @dbb, which is no member here" in rig.start("api").prompt


@pytest.mark.rule("calls-merge")
def test_several_peoples_calls_make_one_turn_in_the_name_of_the_last(rig):
    rig.staff("staff")
    rig.say("@api @web first")
    rig.say("@api second")
    last = rig.say("@api third", by="staff")
    rig.reply("web", "@api fourth")
    assert rig.turn("api").rule == "calls-merge"
    rig.reply("api")

    assert rig.states() == [("api", "done"), ("web", "done"), ("api", "running")]
    turn = rig.turn("api")
    assert (turn.on_behalf_of, turn.lead.chain, turn.lead.depth, turn.run.allowance_number) == (
        "staff",
        last.chain,
        1,
        None,
    )
    assert all(word in rig.start("api").prompt for word in ("second", "third", "fourth"))


@pytest.mark.rule("calls-merge")
def test_with_no_person_the_latest_authorised_call_leads(rig):
    rig.set(moderator="lead")
    rig.say("@api busy")
    moderated = rig.say("@lead go")
    rig.say("@web go")
    rig.reply("lead", "@api do it")
    rig.reply("web", "@api a question")
    rig.reply("api")
    turn = rig.turn("api")
    assert (turn.mode, turn.verdict.rule, turn.lead.chain) == (
        "authorised",
        "moderator-calls",
        moderated.chain,
    )


@pytest.mark.rule("calls-merge")
def test_terminals_calls_merge_at_the_greatest_depth_and_count_once(rig):
    rig.say("@api @web @lead go")
    rig.reply("web", "@db look")
    rig.reply("db", "@api from depth two")
    rig.reply("lead", "@api from depth one")
    rig.reply("api")
    turn = rig.turn("api")
    assert (turn.state, turn.lead.origin.caller, turn.lead.depth) == ("running", "lead", 3)
    assert sum(turn.run.allowance_number is not None for turn in rig.turns()) == 2


@pytest.mark.rule("calls-merge")
def test_a_held_call_stays_apart(rig):
    rig.set(depth_cap=1)
    rig.say("@api @web go")
    rig.reply("web", "@api too deep")
    rig.say("@api a person's call")
    rig.reply("api")
    assert rig.states() == [("api", "done"), ("web", "done"), ("api", "held"), ("api", "running")]


@pytest.mark.rule("durable")
def test_the_same_key_makes_one_message_across_a_restart(rig):
    first = rig.say("@api once", None, [], "key")
    rig.restart()
    again = rig.say("@api once", None, [], "key")
    assert (again.seq, again.recipients) == (first.seq, ["api"])
    assert (len(rig.messages()), len(rig.turns())) == (1, 1)
    with pytest.raises(Conflict, match="another text"):
        rig.say("@api different", None, [], "key")


@pytest.mark.rule("durable")
def test_one_persons_key_is_not_anothers(rig):
    rig.staff("staff")
    assert rig.say("hi", None, [], "1").seq != rig.say("hi", None, [], "1", by="staff").seq


@pytest.mark.parametrize(
    ("values", "refusal", "cause"),
    [
        ((" \n",), Refusal, "empty"),
        (("x" * (commands.MAX_MESSAGE + 1),), TooLarge, "at most 200,000"),
        (("hi", 7), NotFound, "no message 7"),
    ],
)
def test_a_bad_message_is_refused_and_leaves_nothing(rig, values, refusal, cause):
    with pytest.raises(refusal, match=cause):
        rig.say(*values)
    assert rig.messages() == []


def test_past_the_limit_of_waiting_calls_a_call_is_refused_but_not_a_note(rig, monkeypatch):
    monkeypatch.setattr(queue, "MAX_WAITING", 3)
    rig.disconnect()
    rig.say("@api @web @db three calls")
    with pytest.raises(Overloaded, match="3 calls are waiting"):
        rig.say("@api a fourth")
    assert rig.say("only a note").seq == 2


@pytest.mark.rule("staff-read-only", "owner-creates")
def test_the_room_itself_checks_the_right_of_whoever_commands_it(rig):
    rig.staff("reader", commands=False)
    rig.staff("partial", projects=["api"])
    rig.staff("staff")
    for person in ("reader", "partial"):
        with pytest.raises(Forbidden):
            rig.say("@api go", by=person)
    with pytest.raises(Forbidden, match="only the owner"):
        rig.do(commands.RemoveMember, "api", by="staff")
    assert rig.messages() == []


@pytest.mark.rule("nothing-silent")
@pytest.mark.parametrize(
    ("reply", "told"),
    [("@[secret] over to you", "unknown-handle"), ("@web " + "![" * 200_000, "mentions-unread")],
    ids=["a masked handle", "too much markup"],
)
def test_a_call_that_cannot_be_read_is_pointed_out(rig, reply, told):
    rig.say("@api go")
    rig.reply("api", reply)
    assert (rig.states(), rig.lines()) == ([("api", "done")], [told])
