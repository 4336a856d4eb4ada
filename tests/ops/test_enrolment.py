import signal
import stat

import pytest
from msgspec.structs import replace

from coordinator.credentials import LIFETIMES
from coordinator.invitations import invite
from protocol import frames
from protocol.enrolment import connected, enrol, read_token, token_of
from protocol.errors import Refusal
from protocol.home import Home
from protocol.identity import Identity
from protocol.link import new_keys
from tests.ops.machines import configure, findings, refused
from tests.support.stack import until


def test_a_token_enrols_one_runner_once(alone, machine):
    assert alone.get("runners") == alone.get("actors") == []  # the unused local runner is no trouble
    token, first = alone.cli("runner", "invite", "ساخت")["token"], machine("first")
    assert "no folder" in refused(first.run("runner", "join", token, "/no/such/folder"))
    first.cli("runner", "join", "-", first.folder, input=f"{token[:50]}\r\n{token[50:]}\r\n")
    identity = Home(first.home).identity
    assert stat.S_IMODE(identity.stat().st_mode) == 0o600
    assert read_token(token).secret_key not in identity.read_text()
    assert "used or expired" in refused(machine("second").run("runner", "join", token))
    assert "is enrolled" in refused(alone.run("runner", "invite", "ساخت"))

    first.start("runner")
    until(lambda: alone.get("runners")[0]["online"])
    assert alone.run("runner", "list").stdout.splitlines()[1].split() == ["ساخت", "online", "first", "-"]
    assert "otagh login" in refused(first.run("runner", "list"))
    assert "coordinator's machine" in refused(first.run("runner", "invite", "more"))
    other = token_of(invite(Home(alone.home), "other", None))
    assert "enrolled already, as local" in refused(alone.run("runner", "join", other))


def test_a_runner_of_the_first_protocol_is_told_to_upgrade(alone):
    with connected(Identity.load(Home(alone.home)), 30) as socket:
        socket.send(frames.encode(frames.Hello(1, "p", "j", frames.Offer([], True, True))))
        assert "install the same Otagh on both" in frames.decode(socket.recv(), frames.Rejected).reason
    assert alone.get("runners") == []


def test_an_invitation_can_do_nothing_but_enrol_and_does_not_last(alone, monkeypatch):
    home = Home(alone.home)
    invitation = invite(home, "build", None)
    with connected(invitation, 30) as socket:
        socket.send(frames.encode(frames.Hello(frames.VERSION, "p", "j", frames.Offer([], True, True))))
        assert isinstance(frames.decode(socket.recv(), frames.ToRunner), frames.Rejected)
    for secret in (token_of(invitation), invitation.public_key):
        assert alone.client(secret).get("/api/me").status_code == 401
    assert alone.client().get(f"/signin/{token_of(invitation)}").status_code == 401
    with pytest.raises(Refusal, match="not with the coordinator's key"):
        connected(replace(invitation, coordinator_key=new_keys()[0]), 1.5).__enter__()

    withdrawn = invite(home, "BUILD", None)
    with pytest.raises(Refusal, match="used or expired"):
        enrol(invitation)
    alone.call("DELETE", "runners/build")
    monkeypatch.setitem(LIFETIMES, "runner", -1)
    for stale in (withdrawn, invite(home, "late", None)):
        with pytest.raises(Refusal, match="used or expired"):
            enrol(stale)
    assert alone.get("runners") == []


def test_an_invitation_cannot_take_another_runners_key(alone):
    home = Home(alone.home)
    with connected(invite(home, "build", None), 30) as socket:
        socket.send(frames.encode(frames.Enrol(Identity.load(home).public_key)))
        assert frames.decode(socket.recv(), frames.Rejected).reason == "that is not a new key"


def test_an_invitation_names_an_address_that_others_can_dial(alone):
    home = Home(alone.home)
    for name in ("Local", "coordinator", "a b", ""):
        with pytest.raises(Refusal, match="name"):
            invite(home, name, None)
    configure(home.coordinator_config, link_host="0.0.0.0", link_port=7448)
    with pytest.raises(Refusal, match="give --address"):
        invite(home, "build", None)
    assert invite(home, "build", "[::1]:9").address == "tcp://[::1]:9"
    configure(home.coordinator_config, public_url="https://Otagh.example:8443/")
    assert invite(home, "build", None).address == "tcp://otagh.example:7448"


@pytest.mark.parametrize("cut", [0, 13, 14, 60, -1, -8])
def test_a_token_that_is_cut_short_says_so(cut):
    token = token_of(Identity("build", "tcp://127.0.0.1:1", new_keys()[0], *new_keys()))
    with pytest.raises(Refusal, match="not a whole invitation"):
        read_token(token[:cut])


@pytest.mark.rule("runner-lost")
def test_a_runner_that_is_revoked_while_frozen_can_join_again(alone, machine):
    home, build = Home(alone.home), machine("build")
    build.join(token_of(invite(home, "build", None)), "api")
    build.start("runner")
    until(lambda: alone.get("runners")[0]["online"])
    alone.room("main", "api")
    alone.script({"steps": [{"wait": str(alone.gate("never"))}]})
    alone.say("@api wait")
    until(alone.runs)
    build.daemon.send_signal(signal.SIGSTOP)
    try:
        alone.call("DELETE", "runners/BUILD")
        assert [(each["online"], each["revoked"]) for each in alone.get("runners")] == [(False, True)]
        assert alone.turns()[0]["state"] == "failed"
    finally:
        build.daemon.send_signal(signal.SIGCONT)
    assert build.daemon.wait(30) == 1

    alone.script()
    assert build.cli("runner", "join", token_of(invite(home, "Build", None)))["projects"] == ["api"]
    build.start("runner")
    assert alone.ask("@api again")["state"] == "done"
    assert len(alone.runs()) == 2


def test_a_runners_own_user_can_start_and_inspect_it_from_any_folder(alone, machine):
    build = machine("build")
    build.join(token_of(invite(Home(alone.home), "build", None)), "api")
    build.as_under_sudo()
    # Neither `otagh up` nor `otagh login` belongs on this machine.
    assert "`otagh runner`" in refused(build.run("actors"))
    assert "otagh up`," not in findings(build)["warn runner"]
    build.start("runner")
    until(lambda: build.daemon.poll() or alone.get("runners")[0]["online"])
    done = build.run("actors")
    assert done.stdout.splitlines()[1].split()[:3] == ["runner", "build", "online"]
    assert "otagh login" not in done.stderr
    assert "connected as build" in findings(build)["ok runner"]
