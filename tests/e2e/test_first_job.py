import pytest


@pytest.mark.rule("authorised", "consultative", "terminal-calls")
def test_an_authorised_turn_writes_and_the_terminal_that_it_calls_cannot(claude_stack):
    stack = claude_stack
    ours, theirs = stack.project("api") / "plan.txt", stack.project("web") / "plan.txt"

    def write(path):
        return {"tool": "Write", "input": {"file_path": str(path), "content": "written"}}

    stack.script(
        {"handle": "api", "steps": [write(ours), {"say": "Written. @web, write yours."}]},
        {"handle": "web", "steps": [write(theirs), {"say": "I can only read."}]},
    )
    done = stack.run("say", "main", "@api write the plan", "--wait")

    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == [
        "@api (authorised)",
        "    Written. @web, write yours.",
        "@web (consultative)",
        "    I can only read.",
    ]
    assert ours.read_text() == "written"
    assert not theirs.exists()
    offered = {tool for request in stack.model.requests if request.handle == "web" for tool in request.tools}
    assert {"Read", "mcp__room__history"} <= offered
    assert not offered & {"Write", "Edit", "Bash", "WebFetch"}
