"""A coordinator and two runners, each in a network of its own, set up as docs/deployment.md says."""

import json
import secrets
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

import deploy
from protocol.home import Home
from protocol.identity import Identity
from protocol.link import new_keys
from tests.ops.machines import certificate, configure, refused
from tests.support.engines import witnessed, write_script
from tests.support.stack import until

HUB = "192.0.2.1"  # only within this test's namespaces, which have no way out


@pytest.fixture
def network():
    """The namespaces hub, east and west. The last two have a cable to the first."""
    if not shutil.which("ip"):
        pytest.skip("iproute2 is not installed")
    tag, made = secrets.token_hex(4), {}

    def ip(command):
        subprocess.run(["ip", *command.split()], check=True, capture_output=True, text=True)

    try:
        try:
            for name in ("hub", "east", "west"):
                ip(f"netns add otagh-{tag}-{name}")
                made[name] = f"otagh-{tag}-{name}"
                ip(f"-n {made[name]} link set lo up")
            for name, address in (("east", "192.0.2.2"), ("west", "192.0.2.3")):
                ip(f"-n {made['hub']} link add {name} type veth peer name eth0 netns {made[name]}")
                for side, device, own, peer in (("hub", name, HUB, address), (name, "eth0", address, HUB)):
                    ip(f"-n {made[side]} address add {own} peer {peer} dev {device}")
                    ip(f"-n {made[side]} link set {device} up")
        except subprocess.CalledProcessError as error:
            pytest.skip(f"network namespaces are not allowed here: {error.stderr.strip()}")
        yield made
    finally:
        for namespace in made.values():
            ip(f"netns delete {namespace}")


@pytest.mark.timeout(240)
@pytest.mark.rule("files-land", "close-at-once", "runner-lost")
def test_three_machines(network, machine, tmp_path):
    hub, east, west = (machine(name, network[name]) for name in ("hub", "east", "west"))
    read = {"tool": "Bash", "input": {"command": f"cat {east.home}/state/room-files/main/*"}}
    write_script(
        tmp_path / "script.json",
        [
            {"when": "take your time", "handle": "api", "steps": [{"wait": str(tmp_path / "never")}]},
            {"when": "pass it on", "handle": "api", "steps": [read, {"say": "@web yours"}]},
            {"steps": [{"say": "ok"}]},
        ],
    )

    def runs():
        return witnessed(tmp_path / "witness.jsonl")

    def online():
        return [runner["name"] for runner in hub.cli("runner", "list") if runner["online"]]

    shutil.copy(deploy.FOLDER / "coordinator.toml", hub.home)
    cert = certificate(hub.home, HUB)
    https = {"listen": "0.0.0.0:7443", "tls_cert": "cert.pem", "tls_key": "key.pem"}
    configure(hub.home / "coordinator.toml", public_url=f"https://{HUB}:7443", trusted_proxies=[], **https)
    hub.start("coordinator")
    until((hub.home / "state/cli.json").exists)
    for runner, projects in ((east, ["api"]), (west, ["web"])):
        runner.join(hub.cli("runner", "invite", runner.name)["token"], *projects)
        runner.start("runner")
    until(lambda: online() == ["east", "west"])
    hub.cli("room", "create", "main", "--member", "api", "--member", "web")

    # The command line on a third machine starts a chain that crosses the other two, with a file.
    laptop = machine("laptop", network["west"])
    assert "no answer" in refused(laptop.run("login", f"http://{HUB}:7447", "--allow-plain-http", input="t"))
    laptop.cli("login", f"https://{HUB}:7443", "--ca-file", cert, input=hub.cli("token")["token"])
    (plan := tmp_path / "plan.txt").write_text("نقشه\n" * 100_000)
    assert laptop.run("say", "main", "@api pass it on", "--attach", plan, "--wait").returncode == 0
    turns = laptop.cli("turns", "main")
    assert [(turn["member"], turn["mode"], turn["state"]) for turn in turns] == [
        ("api", "authorised", "done"),
        ("web", "consultative", "done"),
    ]
    for runner, run in zip((east, west), runs(), strict=True):
        [landed] = (runner.home / "state/room-files/main").iterdir()
        assert landed.read_bytes() == plan.read_bytes()
        assert str(landed) in run["prompt"]

    # An unknown key gets nowhere.
    stranger = machine("stranger", network["west"])
    public, secret = new_keys()
    replace(Identity.load(Home(east.home)), public_key=public, secret_key=secret).save(Home(stranger.home))
    shutil.copy(east.home / "runner.toml", stranger.home)
    assert "does not know this runner's key" in stranger.run("runner").stderr

    # Nor does an enrolled runner that speaks for another's project, while that one's turn runs.
    hub.cli("say", "main", "@api take your time")
    until(lambda: len(runs()) == 3)
    [session] = [a for a in hub.cli("actors", "show", "main/api") if a["host"] == "east"]
    impostor = machine("impostor", network["west"])
    impostor.join(hub.cli("runner", "invite", "impostor")["token"])
    file = hub.cli("log", "main")[0]["files"][0]["id"]
    script = [sys.executable, "-I", Path(__file__).with_name("impostor.py")]
    arguments = [session["name"].partition("/")[2], *session["runs"], file]
    answers = subprocess.check_output([*impostor.prefix, *script, *arguments], env=impostor.env, timeout=60)
    assert json.loads(answers) == {"Chunk": "this runner has no member in that room", "ToolResult": True}
    assert [turn["state"] for turn in hub.cli("turns", "main")] == ["done", "done", "running"]
    assert not any("forged" in message["text"] for message in hub.cli("log", "main"))
    api = hub.cli("project", "list")[0]
    assert (api["runner"], api["path"], api["quota"]) == ("east", str(east.folder / "api"), None)

    # A revoked runner is cut off in mid-turn, and ends its engine.
    hub.cli("runner", "revoke", "east")
    assert hub.cli("turns", "main")[-1]["state"] == "failed"
    assert "east" not in online()
    assert east.daemon.wait(30) == 1
    assert "revoked" in east.log.read_text().splitlines()[-1]
    assert not Path(f"/proc/{session['pid']}").exists()
    assert "does not know this runner's key" in east.run("runner").stderr

    # Its project moves to the other.
    (west.folder / "api").mkdir()
    west.cli("project", "add", west.folder / "api")
    until(lambda: hub.run("project", "move", "api", "west").returncode == 0)
    write_script(tmp_path / "script.json", [{"steps": [{"say": "here now"}]}])
    assert "here now" in hub.run("say", "main", "@api where are you?", "--wait").stdout
    assert [actor["host"] for actor in hub.cli("actors", "show", "main/api")] == ["west"]
