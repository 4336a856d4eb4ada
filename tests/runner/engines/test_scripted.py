"""What the scripted engine adds to the contract: the demo's replies, the witness and quick wake-ups."""

import pytest

from actors.engine import Background, Exited, Finished, Woke
from tests.support.engines import scripted_command, witnessed, write_script

ASKED = "[#11 @db: data]\n> ask @db\n[#12 owner: instruction]\n> @api ask @web what it needs\n"


def test_the_demo_says_that_it_is_scripted_and_hands_on_only_a_persons_request(scripted):
    scripted.change(command=scripted_command())
    engine = scripted.start(brief="Members:\n- @api\n- @web: the front end\n- @db")
    reply = engine.ask(f"{ASKED}[Your turn: authorised, in the name of owner. Called by owner in #12.]")
    assert "scripted" in reply
    assert "authorised" in reply
    assert [word for word in reply.split() if "@" in word] == ["@web,"]
    reply = engine.ask(f"{ASKED}[Your turn: consultative. Called by @db in #11.]")
    assert "consultative" in reply
    assert "@" not in reply
    assert not list(scripted.home.iterdir())


def test_rules_match_by_handle_and_the_witness_sees_each_run(scripted):
    engine = scripted.start(model="small")
    rules = [{"handle": handle, "steps": [{"say": f"I am {handle}"}]} for handle in ("web", "api")]
    write_script(scripted.script_file, rules)
    assert engine.ask("who?") == "I am api"
    (run,) = witnessed(scripted.root / "witness")
    assert (run["handle"], run["mode"], run["model"], run["prompt"]) == ("api", "authorised", "small", "who?")
    assert (run["session"], run["pid"]) == (scripted.session, engine.engine.pid)


def test_a_misspelt_step_is_named(scripted):
    scripted.script({"sya": "hello"})
    engine = scripted.start()
    engine.send("go")
    assert "sya" in engine.next(Exited).reason


@pytest.mark.rule("own-chain", "background-blocks-switch")
def test_a_wake_up_is_pending_until_its_turn_has_run(scripted):
    scripted.script(later=[{"tool": "ScheduleWakeup", "input": {"delaySeconds": 0.5, "prompt": "look"}}])
    engine = scripted.start()
    engine.turn("later")
    own = engine.next(Woke).run
    assert engine.next(Finished).run == own
    assert engine.all(Background) == [Background(["a wake-up: look"]), Background([])]
