"""Moves this process behind a fence by system calls: a user namespace, a mount namespace, and the mounts."""

import ctypes
import os

from runner.fence.plan import HIDE, PIN, TEMPORARY, WRITE, Mount, hidden_folders, pinned_folders

CLONE_NEWNS, CLONE_NEWUSER = 0x20000, 0x10000000
SYS_OPEN_TREE, SYS_MOVE_MOUNT, SYS_MOUNT_SETATTR = 428, 429, 442  # older C libraries have no wrappers
AT_FDCWD, AT_EMPTY_PATH, AT_RECURSIVE = -100, 0x1000, 0x8000
OPEN_TREE_CLONE, MOVE_MOUNT_F_EMPTY_PATH = 1, 4
MOUNT_ATTR_RDONLY, MOUNT_ATTR_NODEV = 1, 4
PR_SET_NO_NEW_PRIVS = 38
CAPABILITY_VERSION_3 = 0x20080522
CAP_DAC_READ_SEARCH, CAP_SETGID, CAP_SETUID, CAP_SYS_ADMIN = 1 << 2, 1 << 6, 1 << 7, 1 << 21

libc = ctypes.CDLL(None, use_errno=True)


def enter(mounts: list[Mount]) -> None:
    """Raises OSError if the kernel refuses a step. The process must then end, since it is half way in."""
    working_folder = os.getcwd()
    header = (ctypes.c_uint32 * 2)(CAPABILITY_VERSION_3, 0)
    capabilities = (ctypes.c_uint32 * 6)()  # effective, permitted and inheritable: low words, then high words
    _check(libc.capget(header, capabilities), "capget")
    if capabilities[0] & CAP_SETUID and capabilities[0] & CAP_SETGID:
        _unshare_with_every_user()
    else:
        _unshare_with_this_user()
    _apply(mounts)
    os.chdir(working_folder)  # the old working folder would still lead to the files under the new mounts

    # A new namespace grants every capability. The process keeps only what it had before, which for an
    # ordinary user is nothing. Root also loses the two with which it could undo a mount or go round one.
    for index in range(3):
        capabilities[index] &= ~(CAP_SYS_ADMIN | CAP_DAC_READ_SEARCH)
    _check(libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "prctl")
    _check(libc.capset(header, capabilities), "capset")


def _unshare_with_this_user() -> None:
    user, group = os.geteuid(), os.getegid()
    _check(libc.unshare(CLONE_NEWUSER | CLONE_NEWNS), "unshare")
    _write("/proc/self/setgroups", "deny")
    _write("/proc/self/uid_map", f"{user} {user} 1")
    _write("/proc/self/gid_map", f"{group} {group} 1")


def _unshare_with_every_user() -> None:
    """Root can use another user's files only if that user exists in the new namespace.

    Only a process that stays outside may add other users, so a short-lived child does it.
    """
    wait_end, signal_end = os.pipe()
    if not (helper := os.fork()):
        status = 1
        try:
            os.close(signal_end)
            os.read(wait_end, 1)
            for name in ("uid_map", "gid_map"):
                with open(f"/proc/self/{name}") as outer_map:
                    ranges = [f"{first} {first} {count}" for first, _, count in map(str.split, outer_map)]
                _write(f"/proc/{os.getppid()}/{name}", "\n".join(ranges))
            status = 0
        finally:
            os._exit(status)
    os.close(wait_end)
    try:
        _check(libc.unshare(CLONE_NEWUSER | CLONE_NEWNS), "unshare")
    finally:
        os.close(signal_end)
    if os.waitpid(helper, 0)[1]:
        raise OSError("the users could not be mapped into the namespace")


def _apply(mounts: list[Mount]) -> None:
    hidden = hidden_folders(mounts)
    # Every source is taken hold of first, because an earlier mount may cover it or make it read-only.
    trees = {
        mount: _copy_of(mount)
        for mount in mounts
        if mount.effect not in (PIN, TEMPORARY) and mount.path not in ("/", *hidden)
    }
    if pinned := pinned_folders(mounts):
        _pin(pinned, under=hidden[0])
    for mount in mounts:
        if mount.path == "/":
            _restrict(AT_FDCWD, "/", AT_RECURSIVE, MOUNT_ATTR_RDONLY)
        elif mount in trees:
            _attach(trees[mount], mount.path)
        elif mount.effect != PIN:
            _mount_empty_folder(mount.path)
    for folder in hidden:  # only now, since the mount points above had to be made in them
        _restrict(AT_FDCWD, folder, 0, MOUNT_ATTR_RDONLY)


def _pin(folders: list[str], under: str) -> None:
    """The kernel refuses to rename a folder that is a mount point anywhere in the namespace.

    So each one is mounted on in a second copy of the whole tree, which the hiding of `under` then covers.
    A mount on the folder where it is in use would break hard links across it.
    """
    _attach(_copy_of(Mount(WRITE, under, "/")), under)
    for folder in folders:
        _mount_empty_folder(under + folder)


def _copy_of(mount: Mount) -> int:
    """A descriptor for a copy of the source's mounts, which is not yet attached anywhere."""
    source = os.devnull if mount.effect == HIDE else mount.source
    flags = OPEN_TREE_CLONE | AT_RECURSIVE | os.O_CLOEXEC
    tree = _check(_call(SYS_OPEN_TREE, AT_FDCWD, os.fsencode(source), flags), source)
    if mount.effect != WRITE:
        # Where devices are forbidden, the /dev/null that covers a file cannot even be opened.
        attributes = MOUNT_ATTR_RDONLY | (MOUNT_ATTR_NODEV if mount.effect == HIDE else 0)
        _restrict(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, attributes)
    return tree


def _attach(tree: int, path: str) -> None:
    if not os.path.exists(path):  # it lies in a hidden folder
        os.makedirs(os.path.dirname(path), exist_ok=True)
        (os.mkdir if os.path.isdir(tree) else os.mknod)(path)
    _check(_call(SYS_MOVE_MOUNT, tree, b"", AT_FDCWD, os.fsencode(path), MOVE_MOUNT_F_EMPTY_PATH), path)
    os.close(tree)


def _mount_empty_folder(path: str) -> None:
    os.makedirs(path, exist_ok=True)
    _check(libc.mount(b"tmpfs", os.fsencode(path), b"tmpfs", ctypes.c_ulong(0), b"mode=0700"), path)


def _restrict(tree: int, path: str, flags: int, attributes: int) -> None:
    change = (ctypes.c_uint64 * 4)(attributes, 0, 0, 0)
    result = _call(SYS_MOUNT_SETATTR, tree, os.fsencode(path), flags, change, ctypes.sizeof(change))
    _check(result, path or "mount_setattr")


def _call(*arguments: object) -> int:
    return int(libc.syscall(*(ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)))


def _check(result: int, subject: str) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), subject)
    return result


def _write(path: str, text: str) -> None:
    with open(path, "wb", buffering=0) as file:
        file.write(text.encode())
