"""Using the command line on another machine than the coordinator's."""

import json
import socket
import ssl
import sys
from pathlib import Path
from typing import Any

import click

from otagh.client import Client, path, personal_home
from otagh.output import json_option, report, warn
from protocol.errors import Conflict, Refusal
from protocol.home import Home, write_private
from protocol.urls import host_of, is_loopback, origin_of


def _remote_home() -> Home:
    home = personal_home()
    if home.database.exists():
        raise Conflict(
            f"{home.root} is a coordinator's home, which signs itself in: set OTAGH_HOME to another folder"
        )
    return home


def _secret(prompt: str) -> str:
    """Reads a secret. It is never an argument, because other users and the shell's history would see it."""
    if sys.stdin.isatty():
        return str(click.prompt(prompt, hide_input=True, err=True))
    if not (line := sys.stdin.buffer.readline(10_000).decode("utf-8-sig", "replace").rstrip("\r\n")):
        raise Refusal(f"standard input gave no {prompt.lower()}")
    return line


@click.command()
@click.argument("url")
@click.option("--name", help="Sign in with this name and a password, and not with a token.")
@click.option(
    "--ca-file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Trust this certificate, and no other, for this coordinator.",
)
@click.option("--allow-plain-http", is_flag=True, help="On a network that encrypts by itself.")
@json_option
def login(url: str, name: str | None, ca_file: Path | None, allow_plain_http: bool, as_json: bool) -> None:
    """Sign in to the coordinator at URL. The token or password is asked for, or read from stdin."""
    home, url = _remote_home(), origin_of(url if "://" in url else f"https://{url}")
    if url.startswith("http:") and not (is_loopback(host_of(url)) or allow_plain_http):
        raise Refusal("plain HTTP would let the network read your token: use https, or --allow-plain-http")
    signed_in: dict[str, Any] = {"url": url, "token": ""}
    if ca_file:
        signed_in["ca"] = ca_file.read_bytes().decode("ascii", "ignore")
        try:
            ssl.create_default_context(cadata=signed_in["ca"] or "-")
        except ssl.SSLError:
            raise Refusal(f"{ca_file} holds no PEM certificate") from None
    if not name and sys.stdin.isatty():
        name = click.prompt("Name (or Enter, to paste a token)", "", show_default=False, err=True)
    if name:
        proof = {"name": name, "password": _secret("Password"), "label": f"login on {socket.gethostname()}"}
        signed_in |= Client(home, signed_in).post(path("login"), proof)
    else:
        signed_in["token"] = _secret("Token").strip()
    person = Client(home, signed_in).get(path("me"))
    home.root.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_private(home.credentials, json.dumps(signed_in).encode())
    if home.identity.exists():
        warn("this user runs a runner, whose unfenced turns could read this token: `otagh logout` afterwards")
    report({"url": url, "name": person["name"]}, as_json, f"Signed in to {url} as {person['name']}.")


@click.command()
@json_option
def logout(as_json: bool) -> None:
    """Forget this machine's token, and revoke it if `otagh login` made it."""
    home = _remote_home()
    client = Client(home, Client(home).signed_in)
    home.credentials.unlink()
    if id := client.signed_in.get("id"):
        try:
            client.call("DELETE", path("tokens", id))
        except Refusal as refusal:
            raise Refusal(f"signed out here, but token {id} was not revoked: {refusal}") from None
    report({"signed_out": client.url}, as_json, "Signed out.")
