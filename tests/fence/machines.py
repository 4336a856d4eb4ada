"""Other kinds of machine, imitated for one process and its children. Each gives a prefix for a command."""

import os
import platform
import stat
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
ORDINARY_USER = 54321

# A seccomp filter that answers EPERM to one system call, and allows all others.
REFUSE_ONE_CALL = """
import ctypes, os, struct, sys
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, int(sys.argv[1])), (6, 0, 0, 0x50001), (6, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
libc = ctypes.CDLL(None)
assert libc.prctl(38, 1, 0, 0, 0) == 0
assert libc.prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0) == 0
os.execvp(sys.argv[2], sys.argv[2:])
"""


def only_bwrap_may_use_namespaces():
    """The keeper makes its namespaces with `unshare`, which is refused here. `bwrap` uses `clone`."""
    unshare = {"x86_64": 272, "aarch64": 97}[platform.machine()]
    return [sys.executable, "-I", "-S", "-c", REFUSE_ONE_CALL, str(unshare)]


def namespaces_are_refused():
    """A user namespace in which no further one can be made."""
    return ["bwrap", "--dev-bind", "/", "/", "--unshare-user", "--disable-userns", "--die-with-parent", "--"]


def ordinary_user(folder, user_home):
    """Root gives `folder` to a user who exists only in a mount namespace of the test's own.

    There, the system's ssh config includes a file of root's, as it does on Fedora and on recent Ubuntu.
    As under the runner's systemd unit, /usr and /etc are read-only, and no privilege can be gained.
    """
    if os.geteuid() != 0:
        return []
    system = folder / "system"
    (system / "ssh_config.d").mkdir(parents=True, exist_ok=True)
    (system / "ssh_config.d" / "50-site.conf").write_text("Host forge\n  Port 2222\n")
    (system / "passwd").write_text(f"user:x:{ORDINARY_USER}:{ORDINARY_USER}::{user_home}:/bin/sh\n")
    for path in (folder, *folder.rglob("*")):
        if not path.is_relative_to(system):
            os.lchown(path, ORDINARY_USER, ORDINARY_USER)
    prefix = ["bwrap", "--dev-bind", "/", "/", "--die-with-parent"]
    prefix += ["--ro-bind", "/usr", "/usr", "--ro-bind", "/etc", "/etc"]
    prefix += ["--ro-bind", system / "passwd", "/etc/passwd"]
    prefix += ["--ro-bind", system / "ssh_config.d", "/etc/ssh/ssh_config.d"]
    needed = [Path(sys.base_prefix), Path(sys.prefix), CHECKOUT, folder]
    for private in sorted({parent for path in needed for parent in path.parents if _is_private(parent)}):
        prefix += ["--tmpfs", private]
    for path in needed:
        prefix += [word for parent in reversed(path.parents) for word in ("--dir", parent)]
        prefix += ["--bind", path, path]
    become = ["setpriv", f"--reuid={ORDINARY_USER}", f"--regid={ORDINARY_USER}", "--clear-groups"]
    return [*map(str, prefix), "--", *become, "--inh-caps=-all", "--bounding-set=-all"]


def _is_private(folder):
    return not folder.stat().st_mode & stat.S_IXOTH
