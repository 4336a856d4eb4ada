"""What only the real binary can show."""

import json
import os
from types import SimpleNamespace

import pytest

from actors.engine import Background, Exited, Finished, Spent, Troubled, Woke
from runner.engines import Problem, preflight
from runner.engines.claude import trouble
from runner.engines.reply import ReplyAssembler


def without(bench, *names):
    bench.change(env={name: value for name, value in bench.site.env.items() if name not in names})


def examine(bench):
    return preflight("claude", bench.site.command, bench.site.env)


@pytest.mark.rule("data-label")
def test_chat_text_is_never_a_command_or_a_file_reference(claude):
    (claude.folder / "notes.txt").write_text("inlined")
    claude.script({"recall": "prompts"})
    engine = claude.start()
    engine.ask("see @notes.txt")
    assert engine.ask("/clear") == "see @notes.txt\n/clear"
    assert not claude.api.was_sent("inlined")


@pytest.mark.rule("stop")
def test_a_cron_cannot_be_made_since_it_would_come_back(claude):
    claude.script(
        {"tool": "CronCreate", "input": {"cron": "* * * * *", "prompt": "again"}}, {"recall": "result"}
    )
    assert "No such tool" in claude.start().ask("go")


@pytest.mark.rule("own-chain")
def test_a_subagents_words_are_no_reply_but_its_tokens_count(claude):
    gate = claude.root / "gate"
    agent = {"tool": "Agent", "input": {"description": "research", "prompt": "dig deep"}}
    inner = [{"wait": str(gate)}, {"say": "inner words"}, {"usage": {"input": 700}}]
    claude.script(
        **{"task-notification": [{"say": "Found."}], "dig deep": inner, "begin": [agent, {"say": "Sent."}]}
    )
    engine = claude.start()
    assert engine.ask("begin") == "Sent."
    assert engine.all(Background)[-1].work == ["research"]
    gate.touch()
    own = engine.next(Woke).run
    assert sum(each.usage.input for each in (engine.next(Finished), *engine.all(Spent))) == 700
    assert engine.reply(own) == "Found."


@pytest.mark.rule("live-model")
def test_no_model_means_the_users_own_even_after_a_resume(claude):
    (claude.home / ".claude").mkdir()
    (claude.home / ".claude/settings.json").write_text(json.dumps({"model": "claude-users-own"}))
    engine = claude.start(model="claude-sonnet-5-6")
    engine.ask("one")
    engine.engine.tune(None, None)
    engine.ask("two")
    engine.engine.tune("claude-sonnet-5-6", None)
    engine.ask("three")
    engine.close()
    claude.start("consultative", resume=True).ask("four")
    models = [request.model for request in claude.api.requests if request.body.get("stream")]
    assert models == ["claude-sonnet-5-6", "claude-users-own"] * 2


@pytest.mark.rule("live-model", "nothing-silent")
def test_a_model_that_does_not_exist_is_pointed_out_at_every_turn(claude):
    claude.script({"fail": "no such model", "status": 404}, **{"^go$": [{"say": "ok"}]})
    engine = claude.start()
    engine.engine.tune("claude-misspelt", None)
    assert [engine.ask("go"), engine.ask("go")] == ["ok", "ok"]
    assert ["claude-misspelt" in event.notice for event in engine.all(Troubled)] == [True, True]


def test_text_that_a_broken_stream_repeats_is_given_once(claude):
    claude.script({"say": "The first part, long enough to stream."}, {"retry": 529}, {"say": "The rest."})
    assert claude.start().ask("go") == "The first part, long enough to stream.\n\nThe rest."
    assert len(claude.api.requests) == 2


@pytest.mark.parametrize(
    ("attempts", "reply"),
    [
        ([["ab", "c"], ["a", "bcd", "e"]], "abcde"),
        ([["abc"], ["a"], ["abcd"]], "abcd"),
        ([["abc"], ["ab", "X"]], "abX"),
        ([[], ["abc"]], "abc"),
    ],
)
def test_a_retry_adds_only_what_is_new(attempts, reply):
    given = []
    driver = SimpleNamespace(add_text=lambda _, text: given.append(text), tell=lambda _: given.clear())
    stream = ReplyAssembler(driver, "run")
    for attempt in attempts:
        stream.begin_attempt()
        for text in attempt:
            stream.add(text)
    stream.add_whole_block("".join(attempts[-1]))
    stream.add_whole_block("next")
    assert "".join(given) == f"{reply}\n\nnext"


@pytest.mark.rule("nothing-silent")
def test_a_prompt_that_the_projects_hook_blocks_is_no_silent_pass(claude):
    hook = {"hooks": [{"type": "command", "command": "echo not on a Friday >&2; exit 2"}]}
    (claude.folder / ".claude").mkdir()
    (claude.folder / ".claude/settings.json").write_text(json.dumps({"hooks": {"UserPromptSubmit": [hook]}}))
    end = claude.start().turn("deploy")
    assert end.outcome == "failed"
    assert "not on a Friday" in end.reason


@pytest.mark.rule("nothing-silent", "room-tools")
def test_room_tools_that_do_not_start_are_pointed_out(claude):
    claude.change(tools=["false"])
    engine = claude.start()
    assert engine.ask("go") == "ok"
    assert "the room's tools did not start" in engine.all(Troubled)[0].notice


def test_a_sound_setup_has_no_problem_and_the_model_is_not_asked(either):
    assert examine(either) == []
    assert not either.api.requests


@pytest.mark.rule("nothing-silent")
def test_logged_out(claude):
    without(claude, "ANTHROPIC_API_KEY")
    assert examine(claude) == [Problem(trouble.LOGGED_OUT, fatal=False)]
    engine = claude.start("consultative")
    end = engine.turn("go")
    assert (end.outcome, end.reason, engine.reply(end.run)) == ("failed", trouble.LOGGED_OUT, "")


@pytest.mark.rule("nothing-silent")
def test_missing(claude):
    claude.change(env=claude.site.env | {"PATH": str(claude.folder)})
    assert examine(claude) == [Problem(trouble.MISSING, fatal=True)]
    assert claude.launch().next(Exited).reason == trouble.MISSING


@pytest.mark.rule("nothing-silent")
@pytest.mark.skipif(os.geteuid() != 0, reason="only root is refused")
def test_root(claude):
    without(claude, "IS_SANDBOX")
    assert examine(claude) == [Problem(trouble.ROOT, fatal=True)]
    assert claude.launch().next(Exited).reason == trouble.ROOT
