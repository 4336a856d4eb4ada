from pathlib import Path

import pytest

import deploy
from protocol.errors import Refusal
from protocol.home import Home
from runner.config import ProjectConfig, RunnerConfig, load_config
from runner.secrets import read_secrets


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "runner.toml").write_bytes(text.encode())
        return load_config(Home(tmp_path))

    return load


def test_the_sample_shows_the_defaults(load, tmp_path):
    sample = (Path(deploy.__file__).parent / "runner.toml").read_text().replace("/srv/api", str(tmp_path))
    command = ["/path/to/room-claude.sh"]
    expected = RunnerConfig(command, command, projects={"api": ProjectConfig(str(tmp_path))})
    assert load(sample) == load("\ufeff" + sample.replace("\n", "\r\n")) == expected


def test_paths_start_from_the_file_or_the_home(load, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    (tmp_path / "user" / "shop").mkdir(parents=True)
    config = load("""
        room_command = ["./wrap.sh", "./kept"]
        chat_command = ["claude"]
        projects."فروش‌گاه" = {path = "~/shop", secrets_file = "shop.env"}
    """)
    assert (config.room_command, config.chat_command) == ([str(tmp_path / "wrap.sh"), "./kept"], ["claude"])
    assert config.projects == {"فروش‌گاه": ProjectConfig(f"{tmp_path}/user/shop", f"{tmp_path}/shop.env")}


@pytest.mark.parametrize(
    ("text", "causes"),
    [
        (
            "room_idle_second = 1\nmax_room_sessions = 0",
            ["did you mean room_idle_seconds", "must be a whole number, at least 1"],
        ),
        ("room_idle_seconds = nan", ["room_idle_seconds"]),
        ("room_command = []", ["room_command"]),
        ('room_command = "claude"', ["room_command must be a list of one or more texts in quotes"]),
        ("[projects.api]", ["projects.api.path is missing"]),
        ('projects.api = {path = "gone", engine = "x"}', ["unknown engine 'x'"]),
        ('projects."a b" = {path = "."}', ["cannot be a project's name"]),
        ('projects.api = {path = "~no-such-user/api"}', ["does not exist"]),
        ('projects.api = {path = "\\u0000", fence = "no"}', ["path must be text in quotes", "true or false"]),
    ],
    ids=range(9),
)
def test_mistakes_are_named_together(load, text, causes):
    with pytest.raises(Refusal) as refusal:
        load(text)
    assert all(cause in str(refusal.value) for cause in [*causes, "runner.toml"])
    assert not any(raw in str(refusal.value) for raw in ("Expected", "regex", "`$"))


@pytest.mark.rule("project-secrets")
def test_a_secrets_file_is_read_as_people_write_it(tmp_path):
    text = '\ufeff# keys\nexport A = "x y"  # note\n\nB=${A}$HOME\nPEM="one\ntwo"\nEMPTY=\n'
    (tmp_path / "env").write_bytes(text.replace("\n", "\r\n").encode())
    assert read_secrets(tmp_path / "env") == {"A": "x y", "B": "${A}$HOME", "PEM": "one\ntwo", "EMPTY": ""}


@pytest.mark.rule("project-secrets")
@pytest.mark.parametrize("line", ["KEY: hunter2", "hunter2", "KEY='hunter2", "KEY=hunter2\0", "=hunter2"])
def test_a_bad_line_is_named_and_never_shown(tmp_path, line):
    (tmp_path / "env").write_text(f"A=1\n\n\n{line}\n")
    with pytest.raises(Refusal, match="line 4") as refusal:
        read_secrets(tmp_path / "env")
    assert "hunter2" not in str(refusal.value).replace(str(tmp_path), "")


@pytest.mark.rule("needs-runner")
def test_each_engine_has_its_command_and_the_runners_two_say_what_work_is_taken(load, tmp_path):
    config = load("""
        room_command = ["wrap"]
        projects.api = {path = "."}
        projects.web = {path = ".", engine = "gemini"}
        projects.db = {path = ".", engine = "acp", command = ["./agent", "--acp"]}
    """)
    agent = [str(tmp_path / "agent"), "--acp"]
    assert config.engines_in_use() == [("acp", agent), ("claude", ["wrap"]), ("gemini", ["gemini"])]
    assert config.command_for(config.projects["web"], room=False) is None
    assert ["consult" in project.abilities for project in config.offer.projects] == [True, True, False]
    with pytest.raises(Refusal, match=r"projects\.db\.command is missing"):
        load('projects.db = {path = ".", engine = "acp"}')
