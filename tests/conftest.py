import pytest

from tests.support.model_api import ModelApi
from tests.support.rig import Rig
from tests.support.stack import Stack


@pytest.fixture
def stack(tmp_path):
    """The running product, with scripted engines."""
    with Stack(tmp_path) as running:
        yield running


@pytest.fixture
def claude_stack(tmp_path):
    """The running product, with the real Claude Code against a scripted model, which is `.model`."""
    with ModelApi(tmp_path / "script.json") as model, Stack(tmp_path, model=model) as running:
        running.model = model
        yield running


@pytest.fixture
def rig(tmp_path):
    """The coordinator's actors on a virtual clock. The room `main` has api, web, db and lead."""
    made = Rig(tmp_path)
    made.room("main", "api", "web", "db", "lead")
    yield made
    made.check()
    made.database.close()
