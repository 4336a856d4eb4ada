"""docs/deployment.md, followed under a real systemd: two units, two users, the fence and Claude Code."""

import pytest

from tests.support.engines import write_script
from tests.support.model_api import ModelApi
from tests.support.stack import until
from tests.systemd.host import Host, why_it_cannot_boot

COORDINATOR_HOME = "/var/lib/otagh/.local/share/otagh"
RUNNER_HOME = "/var/lib/otagh-runner/.local/share/otagh"


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    if obstacle := why_it_cannot_boot():
        pytest.skip(obstacle)
    folder = tmp_path_factory.mktemp("systemd")
    with ModelApi(folder / "script.json") as model, Host(folder) as booted:
        booted.model = model
        booted.script = lambda *rules: write_script(
            folder / "script.json", [*rules, {"steps": [{"say": "ok"}]}]
        )
        booted.script()
        install_coordinator(booted)
        install_runner(booted)
        booted.otagh("room create main --member api --member web")
        yield booted


def install_coordinator(host):
    """It is started before it has a home."""
    host.do("useradd --system -m -d /var/lib/otagh otagh")
    host.do("otagh service install coordinator")
    host.do("systemctl daemon-reload && systemctl enable --now otagh-coordinator")


def install_runner(host):
    host.do("useradd --system -m -d /var/lib/otagh-runner otagh-runner")
    host.do("install -d -o otagh-runner /srv/api /srv/web")
    host.do(f"mkdir -p ~/.local/bin && ln -s {host.claude} ~/.local/bin/claude", "otagh-runner")
    host.do(
        f"otagh runner join {host.otagh('runner invite build')['token']} /srv/api /srv/web", "otagh-runner"
    )
    host.write(
        "/etc/systemd/system/otagh-runner.service.d/model.conf",
        f"[Service]\nEnvironment=ANTHROPIC_BASE_URL={host.model.url} ANTHROPIC_API_KEY=dummy-key\n"
        "Environment=CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 DISABLE_AUTOUPDATER=1\n",
    )
    host.do("otagh service install runner")
    host.do("systemctl daemon-reload && systemctl enable --now otagh-runner")
    until(lambda: is_online(host))


def is_online(host):
    return [runner["online"] for runner in host.otagh("runner list")] == [True]


def bash(command):
    return {"tool": "Bash", "input": {"command": command}}


def states(host, text):
    return [(turn["mode"], turn["state"]) for turn in host.otagh(f"say main '{text}' --wait")["turns"]]


def test_each_half_runs_as_its_own_user_in_a_private_home(host):
    for role, user, home in (
        ("coordinator", "otagh", COORDINATOR_HOME),
        ("runner", "otagh-runner", RUNNER_HOME),
    ):
        assert host.do(f"stat -c %U /proc/{host.unit(role, 'MainPID')}") == user
        assert host.do(f"stat -c '%U %a' {home}") == f"{user} 700"
    assert host.do("stat -c %U /var/lib/otagh/.local") == "otagh"
    assert host.run(f"cat {COORDINATOR_HOME}/otagh.db", "otagh-runner").returncode
    assert "ok" in host.do("otagh doctor", "otagh")


@pytest.mark.rule("fence")
def test_claude_code_works_in_both_modes_behind_the_fence(host):
    attempts = {
        "own-project": "touch /srv/api/made",
        "other-project": "touch /srv/web/made",
        "runners-key": f"cat {RUNNER_HOME}/state/runner/identity.json",
        "database": f"cat {COORDINATOR_HOME}/otagh.db",
    }
    # With no fence, this user may do both, so it is the fence that refuses them below.
    host.do(f"{attempts['runners-key']} && {attempts['other-project']} && rm /srv/web/made", "otagh-runner")
    lines = [f"({command}) >/dev/null 2>&1 && echo {name} >> allowed" for name, command in attempts.items()]
    host.script(
        {"handle": "api", "when": "probe", "steps": [bash("\n".join(lines)), {"say": "@web who is here?"}]},
        {"handle": "web", "steps": [{"tool": "mcp__room__members", "input": {}}, {"say": "Two of us."}]},
    )
    assert states(host, "@api probe") == [("authorised", "done"), ("consultative", "done")]
    assert host.path("/srv/api/allowed").read_text().split() == ["own-project"]
    assert "api" in str(host.model.requests[-1].results)


def test_a_reload_takes_a_new_config_and_keeps_the_process(host):
    before = [host.unit(role, "MainPID") for role in ("coordinator", "runner")]
    host.do(f"printf '[projects.db]\\npath = \"/srv/db\"\\n' >> {RUNNER_HOME}/runner.toml")
    host.do(f"echo 'plan = \"standard\"' >> {COORDINATOR_HOME}/coordinator.toml")
    host.do("systemctl reload otagh-coordinator otagh-runner")
    until(lambda: "db" in [project["name"] for project in host.otagh("project list")])
    assert "allows 2 rooms" in host.run("otagh room create second && otagh room create third", "otagh").stderr
    assert [host.unit(role, "MainPID") for role in ("coordinator", "runner")] == before


@pytest.mark.rule("no-orphans")
def test_stopping_the_runner_closes_its_turn_with_the_reason_and_leaves_no_process(host):
    host.script({"when": "linger", "steps": [bash("touch began; sleep 600")]})
    host.otagh("say main '@api linger'")
    until(host.path("/srv/api/began").exists)
    host.do("systemctl stop otagh-runner")
    assert host.unit("runner", "Result") == "success"
    assert "otagh-runner" not in host.do("stat -c %U /proc/[0-9]* || true")
    assert "shut down" in until(lambda: host.otagh("turns main")[-1]["reason"])
    host.do("systemctl start otagh-runner")


@pytest.mark.parametrize("role", ["coordinator", "runner"])
def test_the_watchdog_is_fed_and_a_frozen_half_is_started_again(host, role):
    impatient = f"/etc/systemd/system/otagh-{role}.service.d/impatient.conf"
    host.write(impatient, "[Service]\nWatchdogSec=4\nRestartSec=0.1\n")
    host.do(f"systemctl daemon-reload && systemctl restart otagh-{role}")
    first_sign_of_life = host.unit(role, "WatchdogTimestampMonotonic")
    until(lambda: host.unit(role, "WatchdogTimestampMonotonic") != first_sign_of_life)
    assert host.unit(role, "NRestarts") == "0"

    host.path(impatient).write_text("[Service]\nRestartSec=0.1\n")  # for its next start
    host.do(f"systemctl daemon-reload && kill -STOP {host.unit(role, 'MainPID')}")
    until(lambda: (host.unit(role, "NRestarts"), host.unit(role, "ActiveState")) == ("1", "active"))
    assert "most recent call first" in host.do(f"journalctl --unit otagh-{role}")
    host.script()
    until(lambda: is_online(host))
    assert states(host, "@api are you back?") == [("authorised", "done")]
