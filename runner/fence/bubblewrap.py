"""The same fence as arguments for `bwrap`, for systems on which only that program may use user namespaces."""

import os

from runner.fence.plan import HIDE, READ, TEMPORARY, WRITE, Mount, hidden_folders, pinned_folders

DEVICES = ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom")


def arguments(mounts: list[Mount]) -> list[str]:
    # In a session of its own, the engine can be signalled without `bwrap`, which would die at once.
    words = ["--unshare-user", "--cap-drop", "ALL", "--new-session", "--chdir", os.getcwd()]
    if Mount(READ, "/", "/") in mounts:
        words += ["--ro-bind", "/", "/"]
        for device in DEVICES:  # bwrap forbids devices wherever it forbids writing
            words += ["--dev-bind", device, device]
    else:
        words += ["--dev-bind", "/", "/"]
    hidden = hidden_folders(mounts)
    if pinned := pinned_folders(mounts):  # `kernel._pin` explains how this works
        # `bwrap` reads the whole table of mounts for each bind, so no more than needed is copied into it.
        words += ["--tmpfs", hidden[0]]
        for folder in (folder for folder in pinned if os.path.dirname(folder) == "/"):
            words += ["--dev-bind", folder, hidden[0] + folder]
        for folder in pinned:
            words += ["--tmpfs", hidden[0] + folder]
    for effect, path, source in mounts:
        if effect == TEMPORARY or (effect == HIDE and path in hidden):
            words += ["--tmpfs", path]
        elif effect == HIDE:
            words += ["--ro-bind", os.devnull, path]
        elif effect in (READ, WRITE) and path != "/":
            words += ["--ro-bind" if effect == READ else "--bind", source, path]
    for folder in hidden:
        words += ["--remount-ro", folder]
    return words
