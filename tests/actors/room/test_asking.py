"""The ask tool: a question and its answer, within the asker's own turn."""

import pytest

from actors.room import commands
from protocol import frames
from protocol.rules import Rule

pytestmark = pytest.mark.rule("ask")


def ask(rig, asker, member, question="which port?", is_given_up=False):
    """Returns a function that gives the tool's results so far."""
    start, id = rig.start(asker), f"{asker} asks {member}: {question}"
    arguments = {"member": member, "question": question}
    rig.hear(frames.ToolCall("main", start.session, start.run, id, "ask", arguments, is_given_up))
    return lambda: [result.text for result in rig.frames(frames.ToolResult) if result.id == id]


def test_the_answer_comes_as_data_once_and_the_askers_mode_stays(rig):
    rig.say("@web ship it")
    results = ask(rig, "web", "@API", "which port? @db knows too")
    assert (results(), rig.running(), rig.turn("web").rule) == ([], ["web", "api"], "ask")
    assert rig.start("api").prompt.splitlines()[-3:] == [
        "[#2 @web: data]",
        "> @api which port? @db knows too",
        "[Your turn: consultative. Asked by @web in #2: your reply is the answer.]",
    ]
    rig.reply("api", "@web 8080")
    assert results() == ["[#3 @api, replying to #2: data]\n> @web 8080"]
    assert (rig.turn("web").mode, rig.turn("web").rule) == ("authorised", "authorised")
    rig.reply("web", "shipped")
    assert rig.states() == [("web", "done"), ("api", "done")]
    rig.say("@web and now?")
    assert "8080" not in rig.start("web").prompt


def test_the_moderators_question_is_authorised_and_a_question_to_it_is_not_gathered(rig):
    rig.set(moderator="lead")
    rig.say("go")
    ask(rig, "lead", "api")
    assert (rig.turn("api").mode, rig.turn("api").lead.depth) == ("authorised", 2)
    rig.reply("api", "8080")
    rig.reply("lead", "@api @web both of you")
    rig.set(depth_cap=4)
    ask(rig, "web", "lead")
    assert rig.running() == ["api", "web", "lead"]


@pytest.mark.rule("concurrency-cap")
def test_the_asker_lends_its_place_and_has_it_back_before_any_other_turn(rig):
    rig.set(concurrency_cap=1)
    rig.say("@web go")
    results = ask(rig, "web", "api")
    rig.reply("api", "8080, and @db should know")
    assert (len(results()), rig.running(), rig.turn("db").rule) == (1, ["web"], "concurrency-cap")
    rig.reply("web")
    assert rig.running() == ["db"]


def test_a_ring_is_refused_at_once_and_leaves_no_message(rig):
    rig.say("@web go")
    ask(rig, "web", "api")
    ask(rig, "api", "db")
    assert "@web is waiting for your answer" in ask(rig, "db", "web")()[0]
    assert "yourself" in ask(rig, "db", "db")()[0]
    assert "nobody" in ask(rig, "db", "nobody")()[0]
    assert len(rig.messages()) == 3


@pytest.mark.parametrize(
    ("obstacle", "said"), [("depth", "1 deep"), ("sessions", "sessions have work"), ("time", "10 minutes")]
)
def test_an_ask_that_cannot_wait_says_why_and_its_answer_calls_the_asker_later(rig, obstacle, said):
    rig.set(depth_cap=1 if obstacle == "depth" else 3)
    rig.say("@web go")
    results = ask(rig, "web", "api")
    if obstacle == "sessions":
        rig.refuse("api", Rule.SESSION_CAP)
    elif obstacle == "time":
        rig.world.advance(599)
        assert results() == []
        rig.world.advance(1)
    assert said in results()[0]
    rig.reply("web", "I go on without it")
    rig.set(depth_cap=3)
    rig.do(commands.Continue)
    rig.hear(frames.Vacancy("main", rig.start("api").session))
    rig.reply("api", "8080")
    assert rig.running() == ["web"]
    assert "> 8080" in rig.start("web").prompt


@pytest.mark.parametrize(("outcome", "said"), [("done", "nothing to say"), ("failed", "ended as failed")])
def test_the_asker_hears_of_a_turn_that_gave_no_answer(rig, outcome, said):
    rig.say("@web go")
    results = ask(rig, "web", "api")
    rig.reply("api", outcome=outcome)
    assert said in results()[0]
    assert rig.turn("web").rule == "authorised"


@pytest.mark.rule("once")
def test_a_question_survives_a_restart_and_is_asked_once(rig):
    rig.say("@web go")
    ask(rig, "web", "api")
    rig.restart()
    ask(rig, "web", "api")
    rig.reply("api", "8080")
    rig.restart()
    first, repeated = ask(rig, "web", "api")()
    assert first == repeated
    assert [message.text for message in rig.messages()] == ["@web go", "@api which port?", "8080"]


@pytest.mark.rule("stop")
def test_an_answer_does_not_wake_an_asker_that_was_stopped(rig):
    rig.say("@web go")
    results = ask(rig, "web", "api")
    rig.do(commands.Stop, "web")
    rig.reply("api", "8080")
    assert (results(), rig.states()) == ([], [("web", "interrupted"), ("api", "done")])


def test_an_answer_calls_an_asker_whose_engine_gave_up_and_worked_on(rig):
    rig.say("@web go")
    ask(rig, "web", "api")
    ask(rig, "web", "api", is_given_up=True)
    assert rig.turn("web").rule == "authorised"
    rig.reply("api", "8080")
    rig.reply("web", "I went on without it")
    assert (rig.running(), "> 8080" in rig.start("web").prompt) == (["web"], True)


@pytest.mark.rule("limit-waits")
@pytest.mark.parametrize(("reset_in", "returns_at_once"), [(5000, True), (60, False)])
def test_an_ask_waits_only_for_a_limit_that_resets_in_time(rig, reset_in, returns_at_once):
    rig.directory.read_quota("box", frames.Quota(["api"], 0, 0, spent_until=rig.world.clock + reset_in))
    rig.say("@web go")
    results = ask(rig, "web", "api")
    assert (rig.turn("api").rule, bool(results())) == ("limit-waits", returns_at_once)


def test_a_blank_question_calls_nobody(rig):
    rig.say("@web go")
    assert (ask(rig, "web", "api", " \n")(), rig.running()) == (["a question cannot be blank"], ["web"])
