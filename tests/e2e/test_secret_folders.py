"""A secret that is set in the panel belongs to a folder, and not to a project's name."""

import sqlite3
from contextlib import closing

import pytest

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
