"""Doctor, health, metrics, the OpenAPI description and shell completion."""

import json
import re
import signal
import subprocess

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from coordinator.api.app import ROUTES
from tests.ops.machines import configure, findings, refused, stuck_room
from tests.support.stack import until


def test_doctor_finds_a_sound_installation_sound(claude_stack):
    found = findings(claude_stack)
    assert not [check for check in found if not check.startswith("ok") and "disk" not in check]
    assert {"ok database", "ok coordinator", "ok engine claude", "ok project api", "ok link"} <= set(found)
    assert claude_stack.ask("@api still there?")["state"] == "done"  # its knock displaced no runner


def test_doctor_says_how_to_mend_each_fault(idle, machine):
    assert "otagh up" in findings(machine("empty"))["fail home"]
    with idle as stack:
        stack.end("runner")
        (stack.home / "state/runner/identity.json").unlink()
        stack.cli("runner", "join", stack.cli("runner", "invite", "build")["token"])
        stack.spawn("runner")
        until(lambda: stack.get("runners")[0]["online"])
        stack.cli("project", "move", "api", "build")
        (wrapper := stack.folder / "wrapper.sh").write_text("#!/bin/sh\necho 1.0.0\n")
        configure(stack.home / "runner.toml", room_command=[str(wrapper)])
        configure(stack.home / "coordinator.toml", prot=1)
        (stack.folder / "api.env").write_text("KEY='unclosed")
        (stack.home / "state/cli.json").chmod(0o644)
        stack.call("DELETE", "runners/build")
        stack.processes["runner"].wait(30)
        found = findings(stack)
        assert "chmod 600" in found["fail home"]
        assert "ok home" not in found
        assert any(
            "since runner build is revoked" in each["text"]
            for each in json.loads(stack.run("doctor", "--json").stdout)
        )
        assert "did you mean port" in found["fail coordinator.toml"]
        assert "line 1" in found["fail project api"]
        assert "chmod +x" in found["fail engine claude"]
        assert "not running" in found["warn runner"]
        assert "enrol the runner again" in found["fail link"]

        stack.end("coordinator")
        wrapper.chmod(0o700)
        with (stack.home / "otagh.db").open("r+b") as database:
            database.write(b"damage" * 100)
        found = findings(stack)
        assert "claude update" in found["fail engine claude"]
        assert "otagh restore" in found["fail database"]


def test_doctor_names_a_project_that_its_runner_has_dropped(stack):
    configure(stack.home / "runner.toml", projects={"api": stack.config["projects"]["api"]})
    stack.processes["runner"].send_signal(signal.SIGHUP)
    until(lambda: stack.get("runners")[0]["offers"] == ["api"])
    assert findings(stack)["warn coordinator"].startswith("project web cannot work")


def test_doctor_tells_a_lost_database_from_one_that_it_may_not_read(machine):
    host = machine("host")
    (host.home / "coordinator.toml").write_text("port = 0\n")
    host.start("coordinator")
    until((host.home / "state/cli.json").exists)
    host.close()
    host.as_under_sudo()
    (database := host.home / "otagh.db").chmod(0)
    assert "its rights" in findings(host)["fail database"]
    for file in host.home.glob("otagh.db*"):
        file.unlink()
    assert "is missing" in findings(host)["fail database"]
    database.touch(mode=0o600)
    assert "it is empty" in findings(host)["fail database"]
    host.home.chmod(0)
    assert "as the user that owns" in refused(host.run("doctor"))


def test_health_fails_while_an_actor_is_stuck(stack):
    anyone = stack.client()
    assert anyone.get("/health").json() == {"status": "ok"}
    with stuck_room(stack), pytest.raises(httpx.ReadTimeout):
        anyone.get("/health", timeout=0.3)
    until(lambda: anyone.get("/health").status_code == 200)


def test_metrics_count_each_turn_once_for_the_owner_and_monitors_alone(stack):
    stack.script({"handle": "web", "steps": [{"fail": "broken"}]}, {"steps": [{"usage": {"output": 70}}]})
    stack.ask("@api hello")
    stack.call("POST", f"turns/{stack.ask('@web hello')['id']}/retry")
    spent = sum(turn["usage"]["tokens"] for turn in stack.settle())
    monitor = stack.staff("prometheus", commands=False, projects=[], rooms=[])
    assert [client.get("/metrics").status_code for client in (stack.client(), monitor)] == [401, 403]
    configure(stack.home / "coordinator.toml", monitors=["prometheus"])
    stack.processes["coordinator"].send_signal(signal.SIGHUP)
    until(lambda: monitor.get("/metrics").is_success)
    assert monitor.get("/api/actors").status_code == 403

    families = text_string_to_metric_families(monitor.get("/metrics").text)
    values = {
        (each.name, *each.labels.values()): each.value for family in families for each in family.samples
    }
    assert values["otagh_turns_ended_total", "authorised", "done"] == 1
    assert values["otagh_turns_ended_total", "authorised", "failed"] == 2
    assert values["otagh_tokens_total",] == spent > 0
    assert values["otagh_messages_total",] == len(stack.messages())
    assert values["otagh_runner_online", "local"] == values["otagh_actors", "room"] == 1
    assert values["otagh_turns", "running"] == 0


def test_the_description_has_every_route_and_no_loose_reference(alone):
    response = alone.client().get("/api/openapi.json")
    described = response.json()
    for route in ROUTES:
        if route.handler.__module__.startswith("coordinator.api."):
            assert described["paths"][route.path][route.method.lower()]["summary"], route.path
    schemas = described["components"]["schemas"]
    assert set(re.findall(r'"#/components/schemas/([^"]+)"', response.text)) <= set(schemas)
    messages = described["paths"]["/api/rooms/{room}/messages"]
    assert [each["name"] for each in messages["get"]["parameters"]][:2] == ["room", "before"]
    draft = messages["post"]["requestBody"]["content"]["application/json"]["schema"]["$ref"]
    assert schemas[draft.rpartition("/")[2]]["required"] == ["text"]
    assert described["paths"]["/api/rooms/{room}/full"]["put"]["security"] == [{"panel": []}]


def test_bash_completes_commands(machine):
    script = """eval "$(otagh completion bash)"; COMP_WORDS=(otagh runner re); COMP_CWORD=2
        _otagh_completion otagh; echo "${COMPREPLY[@]}" """
    assert subprocess.check_output(["bash", "-c", script], env=machine("host").env, text=True) == "revoke\n"
