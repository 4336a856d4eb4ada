"""Claude Code's `can_use_tool` requests: a question, a plan, or a call that the user's rules guard."""

from typing import NamedTuple

from actors.engine import AskedPerson, DroppedRequest
from protocol.questions import Option, Question, Request, Response
from runner.engines.claude.control import Control
from runner.engines.driver import Json, LineDriver
from runner.engines.requests import permission_request

# A task has nobody to ask, so it is not given these.
TOOLS_THAT_ASK = ("AskUserQuestion", "EnterPlanMode", "ExitPlanMode")

_LATER = "If somebody answers later, you get a new turn. Finish this one, and say what is still open."
_DENIALS = {
    ("question", "unanswered"): f"Nobody has answered. {_LATER}",
    ("plan", "unanswered"): f"Nobody has answered, so do not carry out the plan. {_LATER}",
    ("plan", "rejected"): "A person said No to the plan. Do not carry it out: ask what should change.",
    ("permission", "unanswered"): "Nobody has answered, so the call is denied. Do not work around it.",
    ("permission", "rejected"): "A person said No to this call. Do not work around it.",
}
_NOBODY_TO_ASK = (
    "This needs a person's answer, and nobody can be asked now. Say so, and do not work around it."
)


class _Open(NamedTuple):
    run: str
    request: Request
    arguments: Json


class ClaudeQuestions:
    def __init__(self, driver: LineDriver, control: Control) -> None:
        self.is_planning = False  # the engine is in its plan mode
        self.open: dict[str, _Open] = {}  # by the id of the control request
        self._driver, self._control = driver, control

    def hear(self, id: str, asked: Json, run: str | None) -> None:
        """With no run, the request is from a subagent that works in the background between turns."""
        if not run:
            self._deny(id, _NOBODY_TO_ASK)
            return
        self.open[id] = _Open(run, _request_for(asked["tool_name"], asked["input"]), asked["input"])
        self._driver.tell(AskedPerson(run, id, self.open[id].request))

    def hear_cancelled(self, id: str) -> None:
        if dropped := self.open.pop(id, None):
            self._driver.tell(DroppedRequest(dropped.run, id))

    def answer(self, id: str, response: Response) -> None:
        if id not in self.open:
            return
        _, request, arguments = self.open.pop(id)
        if response.outcome != "approved":
            self._deny(id, _DENIALS.get((request.kind, response.outcome), _NOBODY_TO_ASK))
            return
        if request.kind == "question":
            texts = (question.text for question in request.questions)
            arguments = arguments | {"answers": dict(zip(texts, response.answers, strict=False))}
        self._control.answer(id, {"behavior": "allow", "updatedInput": arguments})

    def deny_all(self) -> None:
        """The turn has ended, and a subagent in the background would otherwise wait for ever."""
        for id in list(self.open):
            self.answer(id, Response("unanswered"))

    def leave_plan_mode(self) -> None:
        """A new process would not be in it either, and a plan that gets a late Go must not be asked again."""
        self.is_planning = False
        self._control.ask(None, subtype="set_permission_mode", mode="bypassPermissions")

    def _deny(self, id: str, message: str) -> None:
        self._control.answer(id, {"behavior": "deny", "message": message})


def _request_for(tool: str, arguments: Json) -> Request:
    if tool == "AskUserQuestion":
        return Request("question", [_question(each) for each in arguments["questions"]])
    if tool == "ExitPlanMode":
        return Request("plan", plan=str(arguments.get("plan") or ""))
    return permission_request(str(tool), arguments)


def _question(asked: Json) -> Question:
    options = [Option(str(each["label"]), str(each.get("description", ""))) for each in asked["options"]]
    return Question(str(asked["question"]), options, bool(asked.get("multiSelect")))
