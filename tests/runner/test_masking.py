"""Which values a runner masks, and from where it learns them."""

import json
import os

import pytest

from protocol.errors import Refusal
from protocol.home import Home
from runner import secrets
from runner.config import ProjectConfig
from runner.secrets import RunnerSecrets, read_secrets
from tests.support.engines import ROOM_CLAUDE, wait_for
from tests.support.hub import Rig
from tests.support.model_api import ModelApi

pytestmark = pytest.mark.rule("masking")


@pytest.fixture
def open_vault(tmp_path):
    def open_vault(engine="claude", **inherited):
        vault = RunnerSecrets(Home(tmp_path / "otagh"), {"HOME": str(tmp_path), **inherited})
        (tmp_path / "web.env").touch()
        web = ProjectConfig(str(tmp_path / "web"), str(tmp_path / "web.env"))
        vault.configure({"api": ProjectConfig(str(tmp_path / "api"), engine=engine), "web": web})
        return vault

    return open_vault


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("PIN", "hunter2", "hunter2"),
        ("PIN", "4711", "4711"),
        ("ANYTHING", "correcthorse", "correcthorse"),
        ("FROM_FILE", "not-a-path", "not-a-path"),
        ("FROM_ENV", "s3cr3t-value", "s3cr3t-value"),
        ("TOKEN_TTL", "hunter2", "hunter2"),
        ("PASSWORD_DB", "hunter2", "hunter2"),
        ("PASSWORD", "/x9k2", "/x9k2"),
        ("DB_PASSWORD", "production", "production"),
        ("DATABASE_URL", "postgres://app:s3cr3t@localhost/app", "s3cr3t"),
        ("DATABASE_URL", "postgres://app:p%40ss%2Fword@db/app", "p@ss/word"),
        ("DATABASE_URL", "postgres://app:p@ss/word@db/app", "postgres://app:p@ss/word@db/app"),
        ("DATABASE_URL", "postgres://app:p@ssword@db/app", "p@ssword"),
        ("REDIS_HOST", "redis://:s3cr3t@cache:6379", "s3cr3t"),
        ("SQL", "Server=db;User Id=sa;Password=s3cr3t;", "s3cr3t"),
        ("FEED", "https://example.com/feed?api_key=s3cr3t&page=1", "s3cr3t"),
        ("ALERTS", "https://example.com/T01/B02/x9Yz8", "https://example.com/T01/B02/x9Yz8"),
        ("ACCOUNT", '{"type": "service", "private_key": "line-one-1\\nline-two-2"}', "line-two-2"),
        ("PASSWORD", 'say "hi" & go', r"say \"hi\" & go"),
        ("PASSWORD", "a/b c&d=e", "a%2Fb%20c%26d%3De"),
        ("API_USER", "AC4f9d2e7b1a6c3f8e5d0b", "AC4f9d2e7b1a6c3f8e5d0b"),
    ],
)
def test_a_secret_is_masked(open_vault, name, value, said):
    _, mask = open_vault().open("api", {name: value})
    assert mask(f"it is {said}.") == "it is [secret]."


def test_a_plain_setting_in_a_secrets_file_stays_plain(open_vault, tmp_path):
    plain = {"NODE_ENV": "production", "DB_HOST": "localhost", "TARGET": "localhost", "PORT": "5432"}
    plain |= {"AWS_REGION": "eu-central-1", "APP_NAME": "storefront", "USE_AUTH": "true", "TOKEN_TTL": "3600"}
    plain |= {"API_URL": "https://api.example.com/v1", "TLS_KEY": "/etc/tls/site.key", "MAX_TOKENS": "4096"}
    plain |= {"SALT_ROUNDS": "10", "JWT_EXPIRES_IN": "7d", "AUTH_URL": "http://localhost:3000/api/auth"}
    (tmp_path / "web.env").write_text("".join(f"{name}={value}\n" for name, value in plain.items()))
    _, mask = open_vault().open("web", {"DATABASE_URL": "postgres://app:s3cr3t@localhost/app"})
    assert mask(said := " ".join([*plain.values(), "postgres app"])) == said


def test_an_inherited_variable_is_masked_only_if_it_is_marked(open_vault):
    marked = {"GH_TOKEN": "ghp_abcdef", "PGPASSWORD": "hunter2", "npm_config__authToken": "npm_abcdef"}
    plain = {"EDITOR": "emacsclient", "PWD": "/srv/Work", "SSH_AUTH_SOCK": "/tmp/ssh-X1/agent.7"}
    plain |= {"GIT_AUTHOR_NAME": "somebody", "KEYBOARD": "persian-layout"}
    parts = {"HTTPS_PROXY": "http://me:through@proxy", "ANTHROPIC_CUSTOM_HEADERS": "A: b\nX-Api-Key: gate1"}
    _, mask = open_vault(**marked, **plain, **parts).open("api", {})
    assert set(map(mask, [*marked.values(), "through", "gate1"])) == {"[secret]"}
    assert mask(said := " ".join(plain.values())) == said


@pytest.mark.parametrize(
    ("engine", "file", "content"),
    [
        ("claude", ".claude/.credentials.json", {"claudeAiOauth": {"refreshToken": "the-login"}}),
        ("claude", ".claude.json", {"primaryApiKey": "the-login"}),
        ("claude", ".claude/settings.json", {"env": {"ANTHROPIC_AUTH_TOKEN": "the-login"}}),
        ("claude", "api/.claude/settings.local.json", {"env": {"ANTHROPIC_API_KEY": "the-login"}}),
        ("gemini", ".gemini/oauth_creds.json", {"access_token": "the-login"}),
        ("gemini", ".gemini/.env", "GEMINI_API_KEY=the-login"),
        ("opencode", ".local/share/opencode/auth.json", {"x": {"type": "oauth", "refresh": "the-login"}}),
        ("opencode", "api/opencode.json", {"provider": {"x": {"options": {"apiKey": "the-login"}}}}),
        ("acp", ".codex/auth.json", {"tokens": {"access_token": "the-login"}}),
    ],
)
def test_a_login_that_is_made_while_the_runner_runs_is_masked(open_vault, tmp_path, engine, file, content):
    vault = open_vault(engine)
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text(content if isinstance(content, str) else json.dumps(content))
    assert vault.open("api", {})[1]("oauth the-login") == "oauth [secret]"


def test_another_projects_broken_file_is_masked_and_fails_only_its_own_turns(open_vault, tmp_path):
    vault = open_vault()
    (tmp_path / "web.env").write_text("KEY=webs-own-key\noops\n")
    assert vault.open("api", {})[1]("webs-own-key") == "[secret]"
    with pytest.raises(Refusal, match="line 2"):
        vault.open("web", {})


def test_a_dotenv_file_that_is_edited_later_is_masked_but_for_its_placeholders(open_vault, tmp_path):
    vault = open_vault()
    (tmp_path / "web").mkdir()
    os.mkfifo(tmp_path / "web/.env")  # as a password manager provides it; reading it would block
    lines = ["DATABASE_URL=postgres://app:s3cr3t@db/app", "ROOT_PASSWORD=password", "TITLE=Shop-24"]
    (tmp_path / "web/.env.local").write_text("\n".join(lines))
    vault.read_dotenv_files()
    assert vault.open("api", {})[1]("s3cr3t password Shop-24") == "[secret] password Shop-24"


def test_a_warm_turn_reads_no_file_and_builds_no_mask(open_vault, monkeypatch):
    monkeypatch.setattr(secrets, "SETTLED", 0)
    vault = open_vault()
    _, mask = vault.open("web", {"PIN": "hunter2"})
    monkeypatch.setattr(secrets, "read_secrets", None)
    monkeypatch.setattr(secrets, "_found_in", None)
    assert vault.open("web", {"PIN": "hunter2"})[1] is mask


def test_the_oldest_replaced_values_are_forgotten_and_one_in_use_never_is(open_vault, monkeypatch):
    monkeypatch.setattr(secrets, "MAX_REMEMBERED", 2)
    vault = open_vault(API_KEY="in-use")
    for number in range(5):
        vault.open("api", {"PIN": f"pin{number}"})
    _, mask = open_vault().open("api", {})
    assert mask("in-use pin1 pin2 pin4") == "[secret] pin1 [secret] [secret]"


def test_a_damaged_memory_is_named(open_vault, tmp_path):
    open_vault(API_KEY="in-use")
    (tmp_path / "otagh/state/runner/masked-values").write_text("damaged")
    with pytest.raises(Refusal, match=r"masked-values with its key.*delete it"):
        open_vault()


@pytest.mark.parametrize("line", ["KEY=“hunter2”", "export KEY = ‘hunter2’", "\u200fKEY=hunter2"])
def test_a_curly_quote_or_an_invisible_mark_is_named(tmp_path, line):
    (tmp_path / "env").write_text(f'# “note”\nA="“meant”"\n{line}\n')
    with pytest.raises(
        Refusal, match=r"line 3, has a curly quote or an invisible mark \(U\+20..\): remove it"
    ):
        read_secrets(tmp_path / "env")


def test_no_credential_leaves_a_runner_even_after_it_was_replaced_and_the_runner_restarted(tmp_path):
    rig = Rig(tmp_path)
    rig.configure(room_command=[str(ROOM_CLAUDE)])
    rig.secrets.write_text("NODE_ENV=production\nDATABASE_URL=postgres://app:first-pw@localhost/app\n")
    key, token = f"sk-ant-{os.urandom(20).hex()}", f"otagh_{'x-Y_' * 10}abc"
    with ModelApi(tmp_path / "script.json") as api:
        login = {"ANTHROPIC_BASE_URL": api.url, "ANTHROPIC_API_KEY": key, "GH_TOKEN": "inherited-token"}
        try:
            rig.boot(**login)
            env = {"tool": "Bash", "input": {"command": "env"}}
            said = rig.turn(env, {"recall": "result"}, secrets={"PIN": "hunter2"}).text.splitlines()
            assert {f"{name}=[secret]" for name in ("DATABASE_URL", "GH_TOKEN", "PIN")} < set(said)
            assert "NODE_ENV=production" in said
            frames = repr(rig.hub.frames)
            assert not any(value in frames for value in (key, "first-pw", "hunter2", "inherited-token"))

            rig.process.terminate()
            wait_for(lambda: rig.process.poll() is not None)
            rig.secrets.write_text("DATABASE_URL=postgres://app:second-pw@localhost/app\n")
            rig.boot(**login)
            values = ["first-pw", "second-pw", "hunter2", key, token, rig.hub.identity.secret_key]
            recital = {"say": " ".join([*values, "to production from localhost"])}
            ended = rig.turn(recital, member="web", project="web", mode="consultative")
            assert ended.text == "[secret] " * len(values) + "to production from localhost"
        finally:
            rig.close()
    for file in rig.home.runner_state.glob("masked-values*"):
        assert (file.stat().st_mode & 0o077, b"first-pw" in file.read_bytes()) == (0, False)
