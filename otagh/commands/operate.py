"""Keeping an installation well: checks, backups, systemd units and shell completion."""

from pathlib import Path

import click

from otagh.client import personal_home
from otagh.output import aligned, cell, json_option, report, warn
from protocol.errors import Refusal


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check this home's config, engines, folders, link and disk, and say how to mend what is wrong."""
    from otagh.doctor import examine

    try:
        findings = list(examine(personal_home()))
    except PermissionError as error:
        raise Refusal(f"cannot read {error.filename}: run this as the user that owns that home") from None
    text = "\n".join(aligned([[cell(part) for part in finding] for finding in findings]))
    report([finding._asdict() for finding in findings], as_json, text)
    if failed := [finding.check for finding in findings if finding.status == "fail"]:
        raise Refusal(f"to mend: {', '.join(dict.fromkeys(failed))}")


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@json_option
def backup(file: Path, as_json: bool) -> None:
    """Write the coordinator's database, attachments, keys and config to FILE. It may be running."""
    from coordinator.backup import back_up

    back_up(personal_home(), file)
    size = file.stat().st_size
    text = f"Wrote {file} ({size / 1e6:.1f} MB). It holds the keys and the secrets: keep it private."
    report({"file": str(file), "bytes": size}, as_json, text)


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--replace", is_flag=True, help="Move the data that is here aside.")
@json_option
def restore(file: Path, replace: bool, as_json: bool) -> None:
    """Make this home the coordinator that FILE holds. Its own must be stopped."""
    from coordinator import backup

    home = personal_home()
    aside = backup.restore(home, file, replace)
    lines = [
        f"Restored to {home.root}." + f" What was here is in {aside}." * bool(aside),
        "Turns that were open have failed, since they may have run: `otagh retry` runs one again.",
        "Runners, staff and tokens are as they were then: revoke again any that you have revoked since.",
    ]
    report({"home": str(home.root), "replaced": aside and str(aside)}, as_json, "\n".join(lines))


@click.group()
def service() -> None:
    """Run Otagh under systemd."""


@service.command()
@click.argument("roles", nargs=-1, type=click.Choice(["coordinator", "runner"]))
@click.option("--user", "as_user", is_flag=True, help="Units of your own systemd, on your own OTAGH_HOME.")
@click.option("--run-as", metavar="USER", help="For a system unit, in place of otagh or otagh-runner.")
@click.option("--home", type=click.Path(path_type=Path), help="OTAGH_HOME, if not that user's default.")
@click.option("--to", type=click.Path(path_type=Path), help="The folder for the units, if not systemd's.")
@click.option("--replace", is_flag=True, help="Overwrite a unit that differs.")
@json_option
def install(
    roles: tuple[str, ...],
    as_user: bool,
    run_as: str | None,
    home: Path | None,
    to: Path | None,
    replace: bool,
    as_json: bool,
) -> None:
    """Write the units of the roles named, or of both, with this installation's paths."""
    from otagh import units

    if as_user and run_as:
        raise click.UsageError("A user unit runs as you: leave --run-as out.")
    texts = {
        f"otagh-{role}.service": units.user_unit(role, home)
        if as_user
        else units.system_unit(role, run_as, home)
        for role in roles or ("coordinator", "runner")
    }
    written = units.write(texts, to or units.folder(as_user), replace)
    if len(texts) == 2 and (as_user or run_as):
        warn("both run as one user, so an authorised turn can read and change the coordinator's data")
    systemctl = "systemctl --user" if as_user else "systemctl"
    lines = [f"Wrote {file}" for file in written]
    lines += ["Now run:", f"  {systemctl} daemon-reload", f"  {systemctl} enable --now {' '.join(texts)}"]
    lines += ["  loginctl enable-linger  # so that it outlives your login"] * as_user
    report([str(file) for file in written], as_json, "\n".join(lines))


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands and options in SHELL."""
    from click.shell_completion import shell_complete

    shell_complete(context.find_root().command, {}, "otagh", "_OTAGH_COMPLETE", f"{shell}_source")
