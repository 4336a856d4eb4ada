"""A scratch machine that a real systemd has booted, with Otagh installed under /opt.

It has its own root folder, users and processes. Outside its folder it has only one control group, which is
made for it and removed with it.
"""

import json
import os
import secrets
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import psutil

from tests.support.engines import claude_binary
from tests.support.stack import until

HERE = Path(__file__).parent
PACKAGES = Path(sysconfig.get_path("purelib"))
PATH = "/opt/otagh/bin:/usr/sbin:/usr/bin"
SETTINGS = ("alternatives", "ld.so.cache", "login.defs", "os-release", "pam.d", "security")
TARGETS = ("sysinit", "basic", "multi-user", "shutdown", "network-online")
JOURNAL = {
    "/etc/systemd/journald.conf": "[Journal]\nStorage=persistent\nReadKMsg=no\nAudit=no\n",
    "/etc/systemd/system/systemd-journald.socket": "[Unit]\nDefaultDependencies=no\n[Socket]\n"
    "ListenStream=/run/systemd/journal/stdout\nListenDatagram=/run/systemd/journal/socket\nPassCredentials=yes\n",
    "/etc/systemd/system/systemd-journald.service": "[Unit]\nDefaultDependencies=no\n"
    "Requires=systemd-journald.socket\nAfter=systemd-journald.socket\n"
    "[Service]\nType=notify\nExecStart=/usr/lib/systemd/systemd-journald\nStandardOutput=null\n",
    "/etc/systemd/system/multi-user.target.d/journal.conf": "[Unit]\n"
    "Wants=systemd-journald.service\nAfter=systemd-journald.service\n",
}


def control_groups():
    mounts = (line.split() for line in Path("/proc/mounts").read_text().splitlines())
    return next((Path(mount[1]) for mount in mounts if mount[2] == "cgroup2"), None)


def why_it_cannot_boot():
    if not os.environ.get("OTAGH_TEST_SYSTEMD"):
        return "run tests/systemd/run, as root"
    if not (Path("/usr/lib/systemd/systemd").exists() and Path("/bin").is_symlink()):
        return "needs systemd, and /bin merged into /usr"
    if not (control_groups() and os.access(control_groups(), os.W_OK)):
        return "needs a writable cgroup2 hierarchy"
    trial = subprocess.run(
        ["unshare", "--fork", "--pid", "--mount-proc", "--cgroup", "true"], capture_output=True
    )
    return "the kernel refuses the namespaces" if trial.returncode else None


class Host:
    def __init__(self, folder):
        self.root = folder / "root"
        self._pid = None
        own_group = Path("/proc/self/cgroup").read_text().rpartition("0::/")[2].strip()
        self._group = control_groups() / own_group / f"otagh-test-{secrets.token_hex(4)}"

    def path(self, inside):
        return self.root / inside.lstrip("/")

    def write(self, inside, text):
        self.path(inside).parent.mkdir(parents=True, exist_ok=True)
        self.path(inside).write_text(text)

    def __enter__(self):
        self._furnish()
        self._install_otagh()
        lent = {"/usr": "/usr", HERE.parents[1]: "/opt/source", PACKAGES: "/opt/packages"}
        if not sys.base_prefix.startswith("/usr"):
            lent[sys.base_prefix] = sys.base_prefix
        join_group = ["sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', self._group]
        unshare = ["unshare", "--kill-child", "--pid", "--mount", "--cgroup", "--uts", "--ipc"]
        env = {
            "PATH": PATH,
            "container": "other",
            "SYSTEMD_UNIT_PATH": "/etc/systemd/system",
            "SYSTEMD_GENERATOR_PATH": "/mnt",  # which is empty
        }
        boot = [HERE / "boot.sh", self.root, *(path for pair in lent.items() for path in pair)]
        self._group.mkdir()
        self._unshare = subprocess.Popen([*join_group, *unshare, *boot], env=env, stdin=subprocess.DEVNULL)
        try:
            until(self._has_booted)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if self._pid:
            print(self.run("journalctl --lines 100").stdout)  # pytest shows it if the test fails
        self._unshare.kill()  # its child, process 1, takes all the others with it
        self._unshare.wait()
        until(lambda: "populated 0" in (self._group / "cgroup.events").read_text())
        for group, _, _ in os.walk(self._group, topdown=False):
            Path(group).rmdir()

    def _furnish(self):
        for folder in (
            "dev",
            "etc",
            "mnt",
            "proc",
            "run",
            "srv",
            "sys",
            "tmp",
            "var/lib",
            "var/log",
            "var/tmp",
        ):
            self.path(folder).mkdir(parents=True)
        for folder in ("tmp", "var/tmp"):
            self.path(folder).chmod(0o1777)
        for link in filter(Path.is_symlink, map(Path, ("/bin", "/sbin", "/lib", "/lib64"))):
            self.path(link.name).symlink_to(link.readlink())
        for source in filter(Path.exists, (Path("/etc", name) for name in SETTINGS)):
            if source.is_dir():
                shutil.copytree(source, self.path(str(source)), symlinks=True)
            else:
                shutil.copy(source, self.path(str(source)))
        self.write("/etc/passwd", "root:x:0:0::/root:/bin/sh\n")
        self.write("/etc/group", "root:x:0:\n")
        self.write("/etc/machine-id", secrets.token_hex(16) + "\n")
        for target in TARGETS:
            self.write(f"/etc/systemd/system/{target}.target", "[Unit]\nDefaultDependencies=no\n")
        for file, text in JOURNAL.items():
            self.write(file, text)

    def _install_otagh(self):
        """A virtual environment that has the code and the packages of the one that runs the tests."""
        venv.create(self.path("/opt/otagh"), symlinks=True)
        (packages,) = self.path("/opt/otagh").glob("lib/python*/site-packages")
        (packages / "otagh.pth").write_text("/opt/source\n/opt/packages\n")
        self.write("/opt/otagh/bin/otagh", '#!/bin/sh\nexec /opt/otagh/bin/python -I -m otagh "$@"\n')
        self.path("/opt/otagh/bin/otagh").chmod(0o755)
        self.claude = Path("/opt/packages", claude_binary().relative_to(PACKAGES))

    def _has_booted(self):
        assert self._unshare.poll() is None, "systemd has ended"
        children = psutil.Process(self._unshare.pid).children()
        if not children or children[0].name() != "systemd":
            return False
        self._pid = children[0].pid
        return self.run("systemctl is-active multi-user.target").returncode == 0

    def run(self, script, user=None):
        enter = [
            "nsenter",
            "--all",
            "--target",
            str(self._pid),
            *(["runuser", "-u", user, "--"] if user else []),
        ]
        env = {"PATH": PATH, "LANG": "C.UTF-8", "HOME": "/root"}
        return subprocess.run(
            [*enter, "sh", "-ec", script], env=env, capture_output=True, text=True, timeout=90
        )

    def do(self, script, user=None):
        done = self.run(script, user)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def otagh(self, arguments):
        """A command of the owner's."""
        return json.loads(self.do(f"otagh {arguments} --json", "otagh"))

    def unit(self, role, fact):
        return self.do(f"systemctl show --value --property {fact} otagh-{role}")
