"""`otagh up` and `otagh doctor` on a machine that refuses user namespaces."""

import os
import signal
from contextlib import contextmanager

import pytest

from protocol.home import Home
from protocol.lock import holder
from tests.fence.machines import namespaces_are_refused
from tests.support.model_api import ModelApi
from tests.support.stack import OTAGH
from tests.support.user import User

pytestmark = pytest.mark.rule("fence")


@contextmanager
def up(user, *arguments):
    with user.up(*arguments) as process:
        try:
            yield
        finally:
            os.kill(holder(Home(user.home), "up"), signal.SIGTERM)  # `bwrap` would not pass the signal on
            process.wait(30)


def test_the_operator_chooses_once_to_run_with_no_fence(tmp_path):
    with ModelApi() as model:
        user = User(tmp_path, [*namespaces_are_refused(), *OTAGH], model)
        refusal = user.refused(user.code("api"))
        assert all(words in refusal for words in ("refuses the fence", "bubblewrap", "--allow-unfenced"))
        assert not (user.home / "runner.toml").exists()

        with up(user, user.code("api"), "--allow-unfenced"):
            pass
        with up(user):
            assert user.run("say", "main", "@api hello", "--wait").returncode == 0
        assert model.requests
        assert "engines run with no fence" in user.stderr()

        def doctors_verdict():
            return next(line for line in user.run("doctor").stdout.splitlines() if " fence " in line)

        assert "engines run with no fence" in doctors_verdict()
        config = user.home / "runner.toml"
        config.write_text(config.read_text().replace("allow_unfenced = true", ""))
        assert "--allow-unfenced" in doctors_verdict()


def test_the_demo_needs_no_fence(tmp_path):
    user = User(tmp_path, [*namespaces_are_refused(), *OTAGH])
    with up(user, "--demo"):
        assert "scripted reply" in user.run("say", "main", "@api hello", "--wait").stdout
    assert "fence" not in user.stderr()
