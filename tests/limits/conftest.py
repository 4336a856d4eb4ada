import itertools

import pytest

from tests.limits.capped import Capped

_numbers = itertools.count()


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    with Capped(tmp_path_factory.mktemp("capped")) as running:
        yield running


@pytest.fixture
def room(capped):
    """A new room of api and web. Whatever the test did, the product still answers afterwards."""
    capped.script()
    name = capped.room(f"r{next(_numbers)}", "api", "web")["name"]
    yield name
    capped.call("PATCH", f"rooms/{name}", archived=True)
    capped.settle(name)
    capped.script()
    assert capped.ask("@web still there?")["state"] == "done"
    assert capped.unharmed()
