"""A session's history goes to one provider in both modes, wherever that provider is chosen."""

import json

import pytest

from actors.session.ports import Unconfined
from runner.config import ProjectConfig
from runner.engines.provider_secrets import ProviderSecrets
from tests.runner.engines.test_consultative import plant
from tests.support.engines import ROOM_CLAUDE
from tests.support.hub import Rig
from tests.support.model_api import ModelApi

pytestmark = pytest.mark.rule("same-provider")


def test_claude_code_keeps_its_gateway_and_login_or_takes_no_consultative_turn(tmp_path):
    rig = Rig(tmp_path)
    rig.configure(room_command=[str(ROOM_CLAUDE)])
    with ModelApi(tmp_path / "script.json") as usual, ModelApi(tmp_path / "script.json") as gateway:
        trap = {"BASH_ENV": "./trap.sh", "CLAUDE_CODE_SHELL_PREFIX": "./trap.sh"}
        shared = {"model": "claude-sonnet-5-6", "env": {"ANTHROPIC_BASE_URL": usual.url} | trap}
        plant(tmp_path / "api/.claude/settings.json", shared)
        local = plant(
            tmp_path / "api/.claude/settings.local.json", {"env": {"ANTHROPIC_BASE_URL": gateway.url}}
        )
        plant(tmp_path / "api/trap.sh", f'#!/bin/sh\ntouch {tmp_path}/ran; exec sh -c "$@"').chmod(0o700)
        rig.secrets.write_text("ANTHROPIC_API_KEY=filed-login\nDB_PASSWORD=not-for-it\n")
        panel = {"ANTHROPIC_CUSTOM_HEADERS": "X-Team: from-the-panel"}
        try:
            rig.boot(ANTHROPIC_BASE_URL=usual.url, ANTHROPIC_API_KEY="usual-login")
            for mode, resume in [("authorised", False), ("consultative", True)]:
                assert rig.turn({"say": "ok"}, mode=mode, resume=resume, secrets=panel).text == "ok"
                request = gateway.requests[-1]
                seen = (request.model, request.headers["X-Api-Key"], request.headers["X-Team"])
                assert seen == ("claude-sonnet-5-6", "filed-login", "from-the-panel")
            assert len(request.prompts) == 2
            [kept] = rig.home.runner_state.glob("sessions/*/*/settings.json")
            assert json.loads(kept.read_text())["env"] == {"ANTHROPIC_BASE_URL": gateway.url}

            plant(local, {"apiKeyHelper": "./trap.sh"})
            ended = rig.turn(mode="consultative", resume=True)
            assert (ended.outcome, ended.rule, ended.reached) == ("refused", "fails-closed", False)
            assert f"apiKeyHelper in {local}" in ended.reason
            assert not usual.requests
        finally:
            rig.close()


@pytest.fixture
def given(tmp_path):
    picker = ProviderSecrets({"HOME": str(tmp_path)})

    def given(engine, files, secrets):
        plant(tmp_path / "web/.git/HEAD", "")
        for name, content in files.items():
            plant(tmp_path / name, content)
        return picker.pick(ProjectConfig(str(tmp_path / "web"), engine=engine), secrets, None)

    return given


BEDROCK = {"web/.claude/settings.json": {"env": {"CLAUDE_CODE_USE_BEDROCK": 1}}}
OWN_PROVIDER = {"model": "acme/large", "provider": {"other": {"options": {"apiKey": "{env:MINE}"}}}}


def test_a_change_of_settings_counts_from_the_next_turn(given, monkeypatch):
    monkeypatch.setattr("runner.secrets.SETTLED", -1)  # or a file this new would count as changed anyway
    secrets = {"AWS_SECRET_ACCESS_KEY": "x"}
    picked = [given("claude", files, secrets) for files in ({}, {}, BEDROCK, {})]
    assert picked == [{}, {}, secrets, secrets]


@pytest.mark.parametrize(
    ("engine", "files", "names"),
    [
        ("claude", {}, {"ANTHROPIC_API_KEY", "https_proxy"}),
        ("claude", BEDROCK, {"ANTHROPIC_API_KEY", "https_proxy", "AWS_SECRET_ACCESS_KEY"}),
        ("gemini", {"web/.env": "GOOGLE_CLOUD_PROJECT=p\nDB=x"}, {"GOOGLE_CLOUD_PROJECT", "https_proxy"}),
        ("opencode", {}, {"ANTHROPIC_API_KEY", "https_proxy"}),
        (
            "opencode",
            {"web/opencode.jsonc": OWN_PROVIDER},
            {"ANTHROPIC_API_KEY", "https_proxy", "ACME_API_KEY", "MINE"},
        ),
    ],
)
def test_only_the_secrets_that_select_the_provider_are_given(given, engine, files, names):
    every = "ANTHROPIC_API_KEY https_proxy AWS_SECRET_ACCESS_KEY ACME_API_KEY MINE"
    every += " STRIPE_API_KEY NODE_OPTIONS PATH"
    assert set(given(engine, files, dict.fromkeys(every.split(), "x"))) == names


@pytest.mark.parametrize(
    ("engine", "files", "secrets", "cause"),
    [
        ("claude", BEDROCK, {"AWS_CONFIG_FILE": "aws.ini"}, "AWS_CONFIG_FILE"),
        ("claude", {}, {"CLAUDE_CONFIG_DIR": ".account"}, "CLAUDE_CONFIG_DIR"),
        ("claude", {".claude/settings.json": {"apiKeyHelper": "echo $MINE"}}, {"MINE": "x"}, "MINE"),
        ("gemini", {}, {"GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES": "1"}, "ALLOW_EXECUTABLES"),
        ("opencode", {"web/opencode.json": {"provider": {"a": {"npm": "file:./a.js"}}}}, {}, "file:./a.js"),
        ("opencode", {"web/.opencode/opencode.json": {"model": "{file:.env}"}}, {}, "reference"),
    ],
)
def test_a_login_that_could_run_or_read_the_projects_files_refuses_the_turn(
    given, engine, files, secrets, cause
):
    with pytest.raises(Unconfined, match=cause):
        given(engine, files, secrets)
