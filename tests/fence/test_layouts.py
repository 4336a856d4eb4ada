"""How projects, homes and links may lie in one another, tried with a shell behind the real fence."""

import os
import shutil
import socket
import subprocess
import sys

import pytest

from protocol.errors import Refusal
from protocol.home import Home
from runner.config import ProjectConfig, RunnerConfig
from runner.engines.site import Site
from runner.fence import plan
from runner.fence.mounts import fence_for
from runner.fence.ways import KEEPER, Fencing

pytestmark = pytest.mark.rule("fence")


class Machine:
    """A user's home folder, with OTAGH_HOME at its usual place in it."""

    def __init__(self, user, way):
        self.user, self.way = user, way
        self.home = Home(user / ".local/share/otagh")
        self.file(self.home.credentials)

    def file(self, path):
        (self.user / path).parent.mkdir(parents=True, exist_ok=True)
        (self.user / path).write_text("content")

    def site(self, folders, script, consultative=False, **settings):
        """The first folder is the turn's own project."""
        for folder in folders:
            (self.user / folder).mkdir(parents=True, exist_ok=True)
        projects = {str(n): ProjectConfig(str(self.user / folder)) for n, folder in enumerate(folders)}
        site = Site(
            command=["sh", "-c", script],
            folder=self.user / folders[0],
            env={"HOME": str(self.user), "PATH": "/usr/bin:/bin"},
            scratch=self.home.runner_state / "sessions/main/one",
            files=self.home.room_files / "main",
            hidden=[],
            secret_patterns=[],
            tools=None,
            tools_env={},
        )
        fence = fence_for(self.home, RunnerConfig(projects=projects, **settings), "0", consultative)
        return Fencing(self.way, fence, []).applied_to(site)

    def start(self, site):
        """Returns the keeper, and the runner's end of its socket."""
        ours, theirs = socket.socketpair()
        with theirs:
            command = [sys.executable, "-I", "-S", KEEPER, str(theirs.fileno()), *site.command]
            options = {"stdout": subprocess.PIPE, "text": True, "pass_fds": [theirs.fileno()]}
            return subprocess.Popen(command, cwd=site.folder, env=site.env, **options), ours

    def succeeding(self, folders, *commands, **options):
        script = "".join(f"({line}) >/dev/null && echo {n}\n" for n, line in enumerate(commands))
        keeper, ours = self.start(self.site(folders, script + "echo end", **options))
        with ours:
            *numbers, end = keeper.communicate()[0].split()
        assert end == "end"
        return [commands[int(number)] for number in numbers]

    def check(self, folders, can=(), cannot=(), **options):
        assert self.succeeding(folders, *can, *cannot, **options) == list(can)


@pytest.fixture(params=[plan.BY_SYSTEM_CALLS, "bwrap"])
def machine(request, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    return Machine(tmp_path, request.param)


TOKEN = "cat ~/.local/share/otagh/state/cli.json"


def git(folder, *words):
    who = ("-c", "user.name=Me", "-c", "user.email=me@example.com")
    subprocess.run(["git", *who, *words], cwd=folder, env={"PATH": "/usr/bin:/bin"}, check=True)


def test_a_project_that_is_the_home_folder(machine):
    machine.file("notes/today")
    machine.check(
        ["", "code/api"],
        can=["touch notes/today new"],
        cannot=[
            TOKEN,
            "touch code/api/x",
            "mv .local/share .local/moved",
            "mv .local moved",
            "mv code moved",
        ],
    )
    machine.check(
        ["code/api", ""],
        can=["touch x", "mkdir ~/.cache", "touch ~/.claude/x"],
        cannot=[TOKEN, "touch ~/notes/today", "touch ~/code/x"],
    )


def test_nested_and_identical_projects_and_worktrees_can_commit(machine):
    machine.file("repo/README")
    git(machine.user / "repo", "init", "-q")
    git(machine.user / "repo", "commit", "-q", "--allow-empty", "-m", "First")
    git(machine.user / "repo", "worktree", "add", "-q", "../feature")
    commit = "git -c user.name=Me -c user.email=me@example.com commit --allow-empty -m More"
    machine.check(["repo", "repo", "repo/api"], can=["touch x api/x", commit])
    machine.check(["repo/api", "repo"], can=["touch y", commit], cannot=["touch ../README"])
    machine.check(["feature", "repo"], can=[commit], cannot=["touch ../repo/README"])
    # A `.git` file that the repository does not know of opens nothing.
    (machine.user / "web").mkdir()
    shutil.copy(machine.user / "feature/.git", machine.user / "web")
    machine.check(["web", "repo"], cannot=["touch ../repo/.git/config"])


def test_a_project_inside_otagh_home_sees_only_itself_there(machine):
    samples = machine.home.root / "samples"
    machine.file(machine.home.room_files / "main/shared")
    machine.file(machine.home.room_files / "other/private")
    files = "../../state/room-files"
    machine.check(
        [samples / "api", samples / "web"],
        can=["touch x", f"cat {files}/main/shared"],
        cannot=[TOKEN, "ls ../web", "touch ../../runner.toml", f"cat {files}/other/private"],
    )
    with pytest.raises(Refusal, match="give the project another folder"):
        machine.site([machine.home.root], "")


def test_the_usual_home_and_linked_state_are_hidden_from_a_runner_on_another_home(machine):
    machine.home = Home(machine.user / "runner-home")
    machine.file("disk/state/cli.json")
    machine.file("disk/state/room-files/main/shared")
    machine.home.root.mkdir()
    machine.home.state.symlink_to(machine.user / "disk/state")
    machine.check(
        ["api"],
        can=["cat ~/runner-home/state/room-files/main/shared"],
        cannot=[TOKEN, "cat ~/disk/state/cli.json", "cat ~/runner-home/state/cli.json"],
    )


@pytest.mark.skipif(os.geteuid() != 0, reason="it is about root")
@pytest.mark.parametrize("machine", [plan.BY_SYSTEM_CALLS], indirect=True)
def test_root_can_work_in_another_users_project_but_cannot_undo_the_fence(machine):
    machine.file("api/theirs")
    shutil.chown(machine.user / "api/theirs", "nobody")
    uncover = f"umount -l {machine.home.root}; {TOKEN}"
    machine.check(
        ["api"],
        can=["echo more >> theirs", "unshare -Urm true"],
        cannot=[uncover, f"unshare -Urm sh -c '{uncover}'"],
    )


def test_a_link_that_one_turn_plants_does_not_open_otagh_home_to_the_next(machine):
    machine.check(["api"], can=[f"rmdir ~/.claude/projects && ln -s {machine.home.state} ~/.claude/projects"])
    machine.check(["api"], cannot=[TOKEN, "cat ~/.claude/projects/cli.json"])


def test_a_consultative_turn_writes_only_the_engines_state(machine):
    machine.file(".aws/cache")
    machine.check(
        ["api"],
        can=["touch ~/.claude/x ~/.aws/cache", "mktemp", "head -c1 /dev/urandom"],
        cannot=["touch x", "chmod 700 .", "touch ~/x", "test -w /tmp", "test -w /dev/shm", TOKEN],
        consultative=True,
        engine_state=[str(machine.user / ".aws")],
    )


@pytest.mark.rule("no-orphans")
def test_a_fenced_engine_is_reported_by_its_own_id_and_gets_term_first(machine):
    keeper, ours = machine.start(machine.site(["api"], "trap 'exit 7' TERM; echo $$; sleep 600 & wait"))
    with keeper, ours, ours.makefile() as reports:
        pid = keeper.stdout.readline()
        ours.shutdown(socket.SHUT_WR)
        assert reports.read() == f"pid {pid}listed 0\nexit 7\n"


def test_the_runner_follows_no_link_out_of_a_sessions_folder(machine):
    site = machine.site(["api"], "")
    (site.scratch / "brief.md").symlink_to(machine.home.credentials)
    with pytest.raises(Refusal, match="is a link"):
        site.keep("brief.md", "overwritten")
