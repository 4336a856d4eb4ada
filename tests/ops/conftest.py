import pytest

from tests.ops.machines import Machine
from tests.support.stack import Stack


@pytest.fixture
def machine(tmp_path):
    """Makes machines, and ends their daemons."""
    made = []

    def make(name, namespace=None):
        made.append(Machine(tmp_path, name, namespace))
        return made[-1]

    yield make
    for each in reversed(made):
        each.close()


@pytest.fixture
def idle(tmp_path):
    """A stack that has not been started, whose project api has a secrets file."""
    stack = Stack(tmp_path)
    (tmp_path / "api.env").touch(mode=0o600)
    stack.config["projects"]["api"]["secrets_file"] = str(tmp_path / "api.env")
    yield stack
    stack.close()


@pytest.fixture
def alone(idle):
    """A coordinator with no runner."""
    idle.start_coordinator()
    return idle
