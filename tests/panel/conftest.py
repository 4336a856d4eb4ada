import itertools

import pytest

from tests.panel.browser import Language, Visitors, chromium
from tests.support.stack import Stack

_numbers = itertools.count(1)


# Not for the whole session: Playwright keeps an event loop running, which other tests would trip over.
@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser):
    visitors = Visitors(browser)
    yield visitors
    visitors.close()
    assert not visitors.faults


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """One running product for a module. A test that takes `room` leaves nothing open in it."""
    with Stack(tmp_path_factory.mktemp("shared")) as running:
        yield running


@pytest.fixture
def room(shared):
    """The name of a new room with `api` and `web`."""
    name = shared.room(f"room{next(_numbers)}", "api", "web")["name"]
    shared.script()
    yield name
    shared.call("PATCH", f"rooms/{name}", archived=True)
    shared.settle(name)


@pytest.fixture(params=["en-GB", "fa-IR"])
def t(request):
    return Language(request.param)
