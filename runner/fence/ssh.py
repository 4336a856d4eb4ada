"""Keeps ssh, and so git over ssh, working behind the fence.

ssh accepts a config file only if the user or root owns it. Behind an ordinary user's fence, root's files seem
to belong to `nobody`, and ssh ends with "Bad owner or permissions". So a copy stands in for each such file.
"""

import glob
import os
import re
from contextlib import suppress
from pathlib import Path

from runner.fence.plan import READ, Mount

INCLUDE = re.compile(r"^[ \t]*include[ \t=]+(.*)", re.IGNORECASE | re.MULTILINE)
WORD = re.compile(r'"([^"]*)"|(\S+)')


def copy_ssh_config(copies: Path) -> list[Mount]:
    """Writes the copies in that folder, and returns the mounts that put them in place."""
    if os.geteuid() == 0:
        return []
    texts: dict[Path, bytes] = {}
    for config in (Path("/etc/ssh/ssh_config"), Path(os.path.expanduser("~/.ssh/config"))):
        _read_with_includes(config, config.parent, texts)
    mounts = []
    for number, (file, text) in enumerate(texts.items()):
        if file.stat().st_uid == 0:
            copy = copies / str(number)
            copies.mkdir(exist_ok=True)
            copy.touch(mode=0o600)
            copy.write_bytes(text)
            mounts.append(Mount(READ, str(file), str(copy)))
    return mounts


def _read_with_includes(file: Path, base: Path, texts: dict[Path, bytes]) -> None:
    file = Path(os.path.realpath(file))
    if file in texts or not os.path.isfile(file):
        return
    with suppress(OSError):  # what the runner cannot read, ssh cannot read either
        texts[file] = file.read_bytes()
        for line in INCLUDE.findall(os.fsdecode(texts[file])):
            for quoted, bare in WORD.findall(line):
                for included in glob.glob(str(base / os.path.expanduser(quoted or bare))):
                    _read_with_includes(Path(included), base, texts)
