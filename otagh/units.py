"""The units of deploy/, with this installation's paths."""

import os
import pwd
import re
import stat
import sys
from pathlib import Path

import platformdirs

import deploy
from otagh.output import warn
from protocol.errors import Conflict, Refusal
from protocol.home import Home


def folder(as_user: bool) -> Path:
    return platformdirs.user_config_path() / "systemd/user" if as_user else Path("/etc/systemd/system")


def system_unit(role: str, user: str | None, home: Path | None) -> str:
    user = user or {"coordinator": "otagh", "runner": "otagh-runner"}[role]
    try:
        account = pwd.getpwnam(user)
    except KeyError:
        raise Refusal(
            f"there is no user {user}: run `useradd --system -m -d /var/lib/{user} {user}`, "
            "or name another with --run-as"
        ) from None
    for place in dict.fromkeys([*Path(__file__).parents, *Path(sys.executable).resolve().parents]):
        found = place.stat()
        if not (found.st_mode & stat.S_IXOTH or account.pw_uid in (0, found.st_uid)):
            warn(f"{user} may be unable to run this Otagh, since {place} is private: install it under /opt")
    home = (home or Path(account.pw_dir, ".local/share/otagh")).absolute()
    # The kernel lets root into a user namespace, and so behind the fence, only if it has this capability.
    capabilities = "CAP_SETFCAP" if role == "runner" and account.pw_uid == 0 else ""
    return _set(
        _unit(role, home), User=user, ReadWritePaths=_quoted(f"-{home}"), CapabilityBoundingSet=capabilities
    )


def user_unit(role: str, home: Path | None) -> str:
    # A user's systemd cannot make the mounts, or drop the capabilities, that the confinement needs.
    text = re.sub(
        r"User=.*\n|.*network-online.*\n|\n# Confinement.*\n(?:.+\n)*",
        "",
        _unit(role, home or Home.find().root),
    )
    if role == "runner":  # agents need the tools that this shell has
        path = os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))
        text = text.replace("\nExecStart=", f"\nEnvironment={_quoted(f'PATH={path}')}\nExecStart=")
    return _set(text, WantedBy="default.target")


def write(texts: dict[str, str], to: Path, replace: bool) -> list[Path]:
    files = {to / name: text for name, text in texts.items()}
    for file, text in files.items():
        if file.exists() and file.read_text() != text and not replace:
            raise Conflict(f"{file} exists, and differs: give --replace to overwrite it")
    try:
        to.mkdir(parents=True, exist_ok=True)
        for file, text in files.items():
            file.write_text(text)
    except PermissionError:
        raise Refusal(f"cannot write in {to}: run this as root, or give --user") from None
    return list(files)


def _unit(role: str, home: Path) -> str:
    return _set(
        (deploy.FOLDER / f"otagh-{role}.service").read_text(),
        Environment=_quoted(f"OTAGH_HOME={home.absolute()}"),
        ExecStart=f"{_quoted(sys.executable)} -I -m otagh {role}",
    )


def _set(text: str, **values: str) -> str:
    return re.sub(rf"(?m)^({'|'.join(values)})=.*", lambda line: f"{line[1]}={values[line[1]]}", text)


def _quoted(value: object) -> str:
    if re.search(r'["\\\x00-\x1f]', text := str(value)):
        raise Refusal(f"a unit cannot hold {text!r}: use a path with no quote, backslash or line break")
    return '"' + text.replace("%", "%%") + '"'
