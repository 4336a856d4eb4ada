"""A bad engine, through the whole product. Meanwhile web is in mid-turn, and must end well."""

import itertools

import psutil
import pytest

from tests.limits.capped import Capped
from tests.support.stack import until

pytestmark = pytest.mark.rule("nothing-silent")

BY_HANDLE = 'case $OTAGH_HANDLE in bad-*) exec "$@" --misbehave "${OTAGH_HANDLE#bad-}";; esac; exec "$@"'
_numbers = itertools.count()


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    made = Capped(tmp_path_factory.mktemp("engines"))
    made.config["room_command"] = ["sh", "-c", BY_HANDLE, "wrapper", *made.config["room_command"]]
    with made:
        yield made


@pytest.fixture
def room(stack):
    name = stack.room(f"r{next(_numbers)}", "api")["name"]
    gate = stack.gate(name)
    hows = ("crash", "half-line", "broken-json", "long-line", "flood", "hang", "stubborn")
    stack.script(
        {"handle": "web", "steps": [{"say": "Before"}, {"wait": str(gate)}, {"say": "and after"}]},
        *({"when": f"be {how}", "steps": [{"say": "So far @web"}, {"misbehave": how}]} for how in hows),
    )
    before = len(stack.runs())
    bystander = stack.say("@web work")
    until(lambda: len(stack.runs()) > before)
    stack.call("POST", f"rooms/{name}/members", project="web")
    yield name
    gate.touch()
    assert stack.settle()[-1]["state"] == "done"
    assert [m["text"] for m in stack.get("rooms/main/messages", after=bystander["seq"])] == [
        "Before\n\nand after"
    ]
    assert "web" not in [turn["member"] for turn in stack.turns(name)]  # an unfinished reply calls nobody
    assert stack.ask("@api and now?", name)["state"] == "done"
    assert stack.unharmed()


@pytest.mark.parametrize(
    ("how", "reason"),
    [
        ("crash", "exited with code 1: scripted crash"),
        ("half-line", "exited with code 1"),
        ("broken-json", "not valid stream-json"),
        ("long-line", "a line of more than 32 MiB"),
        ("flood", "flooded the runner"),
    ],
)
def test_its_turn_fails_with_its_text_and_the_reason(stack, room, how, reason):
    assert stack.ask(f"@api be {how}", room)["state"] == "failed"
    reply, line = stack.messages(room)[-2:]
    assert (reply["kind"], reply["text"][:11]) == ("terminal", "So far @web")
    assert (line["kind"], "@api" in line["text"], reason in line["text"]) == ("system", True, True)


@pytest.mark.rule("stop", "no-orphans")
@pytest.mark.parametrize(("handle", "how"), [("api", "hang"), ("api", "stubborn"), ("bad-hang", "")])
def test_one_that_hangs_is_ended_by_stop(stack, room, handle, how):
    if handle != "api":
        stack.call("POST", f"rooms/{room}/members", project="api", handle=handle)
    before = len(stack.runs())
    stack.say(f"@{handle} be {how}", room)
    engine = psutil.Process(
        until(lambda: next((s["pid"] for s in stack.sessions() if s["room"] == room), None))
    )
    until(lambda: not how or len(stack.runs()) > before)
    tree = [engine, *(until(engine.children) if how == "stubborn" else ())]
    assert stack.cli("stop", room, handle) == {"unconfirmed": []}
    assert [turn["state"] for turn in stack.turns(room)] == ["interrupted"]
    assert stack.messages(room)[-1]["text"] == "Runner local confirmed the Stop."
    assert not any(process.is_running() for process in tree)


def test_one_that_crashes_at_every_start_fails_each_call_once(stack, room):
    stack.call("POST", f"rooms/{room}/members", project="api", handle="bad-crash")
    assert [stack.ask("@bad-crash go", room)["state"] for _ in range(7)] == ["failed"] * 7
    assert len(stack.turns(room)) == sum("scripted crash" in m["text"] for m in stack.messages(room)) == 7
