import pytest

from tests.runner.git.bench import Bench


@pytest.fixture(autouse=True)
def _scratch_home(tmp_path, monkeypatch):
    """The runner reads its user's git settings, and those of whoever runs the tests must not count."""
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for name in ("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)
