import itertools

import pytest

from tests.support.stack import Stack
from tests.support.standins import PushService
from tests.support.telegram import TOKEN, BotApi, Phone

_numbers = itertools.count(1)

ASK_FOR_GO = {
    "when": r"ask for go\n\[Your turn",
    "steps": [
        {
            "tool": "mcp__room__request_run",
            "input": {"tool": "Bash", "action": "make deploy", "reason": "it is ready"},
        },
        {"say": "asked"},
    ],
}


@pytest.fixture(scope="module")
def push():
    with PushService() as service:
        yield service


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("shared"), max_room_sessions=100) as running:
        yield running


@pytest.fixture
def room(shared):
    """The name of a new room with `api` and `web`, each of which files a run request when told to."""
    name = shared.room(f"room{next(_numbers)}", "api", "web", title="Shop")["name"]
    shared.script(ASK_FOR_GO)
    yield name
    shared.call("PATCH", f"rooms/{name}", archived=True)
    for channel in shared.get("channels"):
        shared.call("DELETE", f"channels/{channel['id']}")


@pytest.fixture(scope="module")
def telegram(shared):
    with BotApi() as api:
        done = shared.run("telegram", "setup", "--api-url", api.url, input=f"{TOKEN}\n")
        assert done.returncode == 0, done.stderr
        yield api


@pytest.fixture
def phone(shared, telegram, room):
    """The owner's, linked from the panel."""
    return Phone(telegram, next(_numbers)).link(shared.panel())
