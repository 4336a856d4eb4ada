"""A secret that is set in the panel belongs to a folder, and not to a project's name."""

import sqlite3
from contextlib import closing

import pytest

from protocol.home import Home
from runner.secrets import KnownCredentials
from tests.support.stack import until


@pytest.mark.rule("project-secrets")
def test_another_folder_under_the_same_name_gets_the_secrets_only_on_the_owners_word(stack):
    lengths = {"tool": "Bash", "input": {"command": "echo ${#OLD} ${#NEW}"}}
    stack.script({"steps": [lengths, {"recall": "result"}]})

    def seen():
        stack.ask("@api how long are they?")
        return stack.messages(kind="terminal")[-1]["text"].strip()

    def switch_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        stack.cli("project", "remove", "api")
        stack.cli("project", "add", "api", folder)
        until(lambda: stack.get("projects")[0]["path"] == str(folder))

    stack.call("PUT", "projects/api/secrets/OLD", value="twelve chars")
    stack.end("coordinator")
    with (
        closing(sqlite3.connect(stack.home / "otagh.db")) as database,
        database,
    ):  # as the first release left it
        database.execute("UPDATE secrets SET body = json_remove(body, '$.folder')")
    stack.start_coordinator()
    until(stack.online)
    assert seen() == "12 0"

    other = stack.folder / "other-client" / "api"
    switch_to(other)
    stack.call("PUT", "projects/api/secrets/NEW", value="nine long")
    assert seen() == "0 9"
    assert f"api does not get OLD, which were set for the folder {stack.project('api')}" in (
        stack.run("project", "list").stderr
    )
    assert stack.staff("staff").get("/api/projects").json()[0]["withheld_secrets"] == []

    switch_to(stack.project("api"))
    assert seen() == "12 0"
    stale = {"runner": "local", "path": str(other)}
    assert stack.api.post("/api/projects/api/secrets/handover", json=stale).status_code == 409
    assert stack.cli("project", "secret", "hand-over", "api")["withheld_secrets"] == []
    assert seen() == "12 9"


@pytest.mark.rule("masking", "deleted")
def test_a_projects_secrets_are_masked_from_the_start_and_leave_the_runner_with_the_project(stack):
    def repeated(text):
        stack.script({"steps": [{"say": text}]})
        stack.ask("@api say it")
        return stack.messages(kind="terminal")[-1]["text"]

    def remembered():
        return set(KnownCredentials(Home(stack.home)).owners) & {
            "hunter2",
            "hunter3",
            "Dot-env-1",
            "shared-value",
        }

    stack.end("runner")
    until(lambda: not stack.online())
    stack.call("PUT", "projects/web/secrets/PIN", value="hunter2")
    (stack.project("web") / ".env").write_text("STRIPE_KEY=Dot-env-1\nDB_PASSWORD=postgres\n")
    stack.start_runner()
    stack.call("PUT", "projects/web/secrets/PIN", value="hunter3")
    for project in ("api", "web"):
        stack.call("PUT", f"projects/{project}/secrets/SHARED", value="shared-value")
    assert repeated("hunter2 hunter3 Dot-env-1 postgres") == "[secret] [secret] [secret] postgres"

    checkpoints = stack.home / "state/runner/checkpoints"
    until(lambda: len(list(checkpoints.glob("*/folder"))) == 2)
    assert len(remembered()) == 4
    stack.cli("project", "remove", "web")
    until(lambda: stack.get("runners")[0]["offers"] == ["api"])
    stack.cli("project", "delete", "web", "--yes")
    until(lambda: remembered() == {"shared-value"} and len(list(checkpoints.glob("*/folder"))) == 1)
    stack.cli("project", "add", "web", stack.project("web"))
    until(lambda: [project["name"] for project in stack.get("projects")] == ["api", "web"])
