import pytest

from actors.records import Message, Room
from actors.rules.calling import person_calls, terminal_calls

HANDLES = ["lead", "api", "web"]
CHAIRED = Room(name="main", moderator="lead")
CHAT = Room(name="chat.api", kind="chat")


def message(author, kind="terminal"):
    return Message(room="main", seq=1, at=0, kind=kind, author=author, text="")


@pytest.mark.rule("mention-calls", "unaddressed", "call-all")
@pytest.mark.parametrize(
    ("text", "answered", "room", "reach"),
    [
        ("@web @api", None, CHAIRED, (["web", "api"], [])),
        ("@all", None, CHAIRED, (["api", "web", "lead"], [])),
        ("@web", message("api"), CHAIRED, (["web", "api"], [])),
        ("@api", message("api"), CHAIRED, (["api"], [])),
        ("yes", message("gone"), CHAIRED, (["lead"], [])),
        ("yes", message("api", "human"), Room(name="main"), ([], [])),
        ("@ANN @nobody", None, CHAIRED, (["lead"], ["nobody"])),
        ("@nobody", None, CHAT, (HANDLES, [])),
    ],
)
def test_whom_a_person_calls(text, answered, room, reach):
    assert person_calls(text, answered, room, HANDLES, ["Ann"])[:2] == reach


@pytest.mark.rule("terminal-calls", "call-all")
def test_whom_a_terminal_calls():
    text = "@api @all @web @ann @nobody"
    assert terminal_calls(text, "api", CHAIRED, HANDLES, ["ann"]) == (["web"], ["nobody"], ["ann"])
    assert terminal_calls(text, "api", CHAT, HANDLES, ["ann"]) == ([], [], [])
