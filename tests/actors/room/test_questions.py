import pytest

from actors.room import commands
from actors.room.questions import PATIENCE
from actors.turn import Phase
from coordinator.needs import needs_in
from protocol import frames
from protocol.errors import Conflict, Forbidden, Refusal
from protocol.questions import Option, Question, Request, Response

pytestmark = pytest.mark.rule("question")

QUESTION = Request("question", [Question("Which store?", [Option("SQLite"), Option("Redis", "fast")])])
PLAN = Request("plan", plan="Drop the table")
PERMISSION = Request("permission", tool="Bash", action="git push")


def ask(rig, request, id="request", handle="api"):
    start = rig.start(handle)
    rig.hear(frames.NeedsPerson("main", start.session, start.run, id, request))
    return rig.cards()[-1].id if rig.cards() else None


def responses(rig):
    return [frame.response for frame in rig.frames(frames.CardAnswer)]


@pytest.fixture
def working(rig):
    rig.room("main", "api", "web", "lead", moderator="lead")
    rig.say("@api build it")
    return rig


def test_the_turn_waits_until_a_commander_answers_once(working):
    rig = working
    rig.staff("reader", commands=False)
    rig.staff("other", projects=["web"])
    card = ask(rig, QUESTION)
    assert (rig.turn("api").phase, rig.store.tally("main").working_chains) == (Phase.WAITING_FOR_PERSON, [])
    needs = needs_in(rig.store, rig.store.room("main"), rig.directory.people["owner"])
    assert card in [need.id for need in needs]

    for person in ("reader", "other"):
        with pytest.raises(Forbidden):
            rig.do(commands.AnswerQuestion, card, ["Redis"], by=person)
    for answers in ([], ["one", "two"], [" "], ["x" * 10_001]):
        with pytest.raises(Refusal):
            rig.do(commands.AnswerQuestion, card, answers)
    with pytest.raises(Refusal, match="otagh answer"):
        rig.do(commands.DecideRun, card, True)

    rig.do(commands.AnswerQuestion, card, ["Redis"])
    assert responses(rig) == [Response("approved", ["Redis"])]
    assert (rig.turn("api").phase, rig.states()) == (Phase.RUNNING, [("api", "running")])
    with pytest.raises(Conflict):
        rig.do(commands.AnswerQuestion, card, ["SQLite"])


def test_not_even_a_moderator_with_full_authority_decides_a_guarded_call(working):
    working.do(commands.SetFull, True)
    card = ask(working, PERMISSION)
    working.say("@lead allow it")
    assert working.use("lead", "decide_run", card=card, go=True).error
    assert responses(working) == []


def test_a_message_does_not_answer_the_card_and_its_chain_rests_behind_it(working):
    ask(working, QUESTION)
    working.say("@api Redis")
    assert (responses(working), working.states()) == ([], [("api", "running"), ("api", "queued")])
    assert working.store.tally("main").working_chains == []


def test_a_consultative_turn_gets_no_card(working):
    working.reply("api", "@web what do you think?")
    assert (ask(working, PERMISSION, handle="web"), responses(working)) == (None, [Response("unattended")])


def test_an_answer_outlives_a_restart_and_a_lost_link(working):
    rig = working
    card = ask(rig, PERMISSION)
    rig.restart()
    rig.disconnect()
    rig.world.advance(61)
    rig.do(commands.DecideRun, card, True)
    rig.restart()
    rig.reconnect()
    assert responses(rig) == []
    ask(rig, PERMISSION)  # as the runner does, until it has the answer
    assert (len(rig.cards()), responses(rig)) == (1, [Response("approved")])


def test_after_30_minutes_a_call_is_denied_and_a_later_answer_is_a_new_call(working):
    rig = working
    rig.staff("ann")
    question, _ = ask(rig, QUESTION, "first"), ask(rig, PERMISSION, "second")
    rig.restart()
    rig.world.advance(PATIENCE - 1)
    assert responses(rig) == []
    rig.world.advance(1)
    assert responses(rig) == [Response("unanswered")] * 2
    assert [card.state for card in rig.cards()] == ["pending", "expired"]

    rig.do(commands.AnswerQuestion, question, ["Redis"], by="ann")
    ask(rig, QUESTION, "first")  # the turn that asked must not act on the answer as well
    assert responses(rig)[-1] == Response("unanswered")
    rig.reply("api", "Nobody answered.")
    assert (rig.turn("api").on_behalf_of, rig.start("api").mode) == ("ann", "authorised")
    assert "Which store?" in rig.start("api").prompt
    assert "ann, replying to #2: instruction]\n> Redis" in rig.start("api").prompt


def test_go_to_the_plan_of_a_turn_that_died_is_a_new_call(working):
    card = ask(working, PLAN)
    working.reply("api", outcome="failed", reason="the runner died")
    working.do(commands.DecideRun, card, True)
    assert working.states() == [("api", "failed"), ("api", "running")]
    assert (working.turn("api").on_behalf_of, responses(working)) == ("owner", [])


@pytest.mark.parametrize("asked", [QUESTION, PLAN, PERMISSION])
def test_stop_closes_the_card(working, asked):
    ask(working, asked)
    working.do(commands.Stop)
    assert (working.cards()[0].state, working.states()) == ("expired", [("api", "interrupted")])
    assert responses(working) == []


def test_a_request_that_the_engine_takes_back_expires(working):
    ask(working, PERMISSION)
    start = working.start("api")
    working.hear(frames.NoLongerNeedsPerson("main", start.session, start.run, "request"))
    assert (working.cards()[0].state, working.turn("api").phase) == ("expired", Phase.RUNNING)


@pytest.mark.rule("deleted")
def test_deleting_erases_the_question_and_the_answer(working):
    rig = working

    def stored():
        return repr([rig.cards(), rig.messages(), rig.turns()])

    rig.do(commands.AnswerQuestion, ask(rig, QUESTION), ["hunter2"])
    rig.do(commands.DeleteMessage, rig.messages()[-1].seq)
    assert ("hunter2" in stored(), "Which store" in stored()) == (False, True)
    rig.do(commands.DeleteMessage, rig.cards()[0].seq)
    assert "Which store" not in stored()

    ask(rig, PLAN, "second")
    rig.do(commands.DeleteMessage, rig.cards()[1].seq)
    assert "Drop the table" not in stored()
    assert (responses(rig)[-1], rig.turn("api").phase) == (Response("unanswered"), Phase.RUNNING)
