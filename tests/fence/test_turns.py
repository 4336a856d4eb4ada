"""The fence round the real Claude Code, as the whole product starts it."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from protocol.home import Home
from protocol.lock import holder
from tests.fence import machines
from tests.support.engines import ROOM_CLAUDE
from tests.support.model_api import ModelApi
from tests.support.stack import OTAGH, Stack, until

pytestmark = pytest.mark.rule("fence")


class StackOn(Stack):
    """Its daemons run on an imitated machine, whose prefix for a command `machine()` gives."""

    machine = list

    def spawn(self, role):
        with (self.folder / f"{role}.log").open("a") as log:
            command = [*self.machine(), *OTAGH, role]
            self.processes[role] = subprocess.Popen(command, env=self.env, stdout=log, stderr=log)
        return self.processes[role]

    def end(self, role):
        if pid := holder(Home(self.home), role):  # `bwrap` would not pass the signal on
            os.kill(pid, signal.SIGTERM)
        return self.processes.pop(role).wait(30)

    def shell(self, **commands):
        """Has api run each command in one authorised turn. Returns what each printed, with its exit code."""
        project = self.project("api")
        lines = [f"({line}) >{name}.out 2>&1; echo $? >{name}.code" for name, line in commands.items()]
        self.script({"when": "probe", "steps": [{"tool": "Bash", "input": {"command": "\n".join(lines)}}]})
        turn = self.ask("@api probe")
        assert turn["state"] == "done", turn
        return {
            name: (int((project / f"{name}.code").read_text()), (project / f"{name}.out").read_text().strip())
            for name in commands
        }


@contextlib.contextmanager
def running(folder, machine):
    """As after `activate` and `otagh up`: the wrapper lies in OTAGH_HOME. Both projects have secrets."""
    with ModelApi(folder / "script.json") as model:
        stack = StackOn(folder, model=model)
        stack.model, stack.machine = model, machine
        stack.env["VIRTUAL_ENV"] = sys.prefix
        # The wrapper reports, on stderr, what even the engine's own process cannot write in this mode.
        wrapper = stack.home / "room-claude.sh"
        attempts = 'for f in written ~/written "$TMPDIR/written"; do touch "$f" && echo "$f"; done'
        report = f'case "$*" in *--restricted*) ({attempts}) > ~/.claude/written;; esac\nexec claude'
        wrapper.write_text(ROOM_CLAUDE.read_text().replace("exec claude", report))
        wrapper.chmod(0o700)
        stack.config["room_command"] = stack.config["chat_command"] = [str(wrapper)]
        for name, project in stack.config["projects"].items():
            (folder / f"{name}.env").write_text(f"KEY=secret-of-{name}\n")
            project["secrets_file"] = str(folder / f"{name}.env")
        (stack.project("web") / "index.html").write_text("hello")
        (folder / "user/.ssh").mkdir()
        (folder / "user/.ssh/config").write_text("Host forge\n  User deploy\n")
        with stack:
            yield stack


SERVE = """python3 -c "import socket
server = socket.create_server(('127.0.0.1', 0))
socket.create_connection(server.getsockname()).sendall(b'served')
print(server.accept()[0].recv(9).decode())"
"""


@pytest.mark.rule("turn-credential")
@pytest.mark.parametrize("kind", ["this user", "an ordinary user", "an ordinary user through bwrap"])
def test_a_turn_works_as_in_a_terminal_but_cannot_reach_otagh_or_other_projects(tmp_path, kind):
    def machine():
        user = machines.ordinary_user(tmp_path, tmp_path / "user") if "ordinary" in kind else []
        return user + (machines.only_bwrap_may_use_namespaces() if "bwrap" in kind else [])

    with running(tmp_path, machine) as stack:
        runner = holder(Home(stack.home), "runner")
        refused = {
            "token": "cat $OTAGH_HOME/state/cli.json",
            "database": "cat $OTAGH_HOME/otagh.db",
            "say": f"env -u OTAGH_TURN {' '.join(OTAGH)} say main '@web as the owner'",
            "secrets": f"cat {tmp_path}/web.env",
            "environment": f"cat /proc/{runner}/environ",
            "through_proc": f"cat /proc/{runner}/root$OTAGH_HOME/state/cli.json",
            "unmount": "umount $OTAGH_HOME",
            "other_project": "touch ../web/planted",
            "rename_parent": f"mv {tmp_path}/code {tmp_path}/moved",
            "room_files": "touch $OTAGH_HOME/state/room-files/main/planted",
            "installation": f"test -w {sys.prefix}/pyvenv.cfg -o -w {machines.CHECKOUT}/runner/keeper.py",
            "trace": f"env | grep -v _bundled | grep -F -e {sys.prefix} -e OTAGH_FENCE",
        }
        allowed = {
            "own_secrets": f'cat {tmp_path}/api.env && echo "$KEY"',
            "read_other": "cat ../web/index.html",
            "python": "command -v python3",
            "git": "git config --global user.name Me && git config --global user.email me@example.com"
            " && git init -q && git commit -q --allow-empty -m First && git log --format=%s",
            "dot_folder": "mkdir ~/.new-tool && touch ~/.new-tool/cache && ln ~/.new-tool/cache linked",
            "ssh": "ssh -TG forge | grep -E '^(port|user) '",
            "serve": SERVE,
        }
        results = stack.shell(**refused, **allowed)
        assert [name for name in results if results[name][0] != 0] == list(refused), results
        assert "nothing is signed in" in results["say"][1]
        assert len(stack.messages(kind="human")) == 1
        assert results["own_secrets"][1] == "KEY=secret-of-api\nsecret-of-api"
        assert [results[name][1] for name in ("read_other", "python", "git", "serve")] == [
            *("hello", "/usr/bin/python3", "First", "served")
        ]
        if "ordinary" in kind and os.geteuid() == 0:
            assert results["ssh"][1] == "user deploy\nport 2222"
        (session,) = stack.sessions()
        engine = psutil.Process(session["pid"])
        assert (engine.name(), engine.parent().name() == "bwrap") == ("claude", "bwrap" in kind)

        # A consultative turn resumes the session and has the room's tools, but can write next to nothing.
        look = [{"tool": "mcp__room__members"}, {"recall": "result"}]
        stack.script({"when": "look", "handle": "api", "steps": look}, {"steps": [{"say": "@api look"}]})
        stack.call("PATCH", "rooms/main", depth_cap=2)
        stack.ask("@web ask")
        request = [each for each in stack.model.requests if each.handle == "api"][-1]
        assert ("probe" in request.prompts[0], "Bash" in request.tools) == (True, False)
        assert "@web" in request.results[0]
        (written,) = (tmp_path / "user/.claude/written").read_text().splitlines()
        assert written.endswith("/tmp/written")
        assert not Path(written).exists()
        assert not engine.is_running()


def test_a_replaced_secrets_file_is_hidden_again_and_a_project_can_open_paths_or_opt_out(tmp_path):
    with running(tmp_path, list) as stack:
        probes = {"secrets": f"cat {tmp_path}/web.env", "other": "touch ../web/made"}

        def succeeding():
            return [name for name, (code, _) in stack.shell(**probes).items() if code == 0]

        assert succeeding() == []
        (tmp_path / "saved").write_text("KEY=a-newer-secret\n")
        (tmp_path / "saved").replace(tmp_path / "web.env")
        assert succeeding() == []

        for setting, expected in (({"writable": ["../code/web"]}, ["other"]), ({"fence": False}, [*probes])):
            stack.end("runner")
            until(lambda: not stack.online())
            stack.config["projects"]["api"] |= setting
            stack.start_runner()
            assert succeeding() == expected
        assert "project api has `fence = false`" in stack.run("doctor").stdout


def test_where_namespaces_are_refused_the_room_is_told_and_no_engine_starts(tmp_path):
    with running(tmp_path, machines.namespaces_are_refused) as stack:
        assert stack.ask("@api hello")["state"] == "failed"
        told = stack.messages(kind="system")[-1]["text"]
        assert all(words in told for words in ("refuses the fence", "bubblewrap", "start the runner again"))
        assert not stack.model.requests
