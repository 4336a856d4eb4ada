"""What an engine can put to a person in the middle of a turn, and what it is told in return."""

from typing import Literal

from msgspec import Struct

MAX_QUESTIONS = 10  # on one card
MAX_OPTIONS = 10  # of one question
MAX_SHOWN = 100_000  # characters of a plan, or of a guarded call
MAX_ANSWER = 10_000  # characters

RequestKind = Literal["question", "plan", "permission"]


class Option(Struct, frozen=True):
    label: str
    description: str = ""


class Question(Struct, frozen=True):
    text: str
    options: list[Option] = []  # a person may always answer in their own words
    multiple: bool = False  # several options may be chosen

    @property
    def with_options(self) -> str:
        options = (": ".join(filter(None, (each.label, each.description))) for each in self.options)
        return "\n- ".join([self.text, *options])


class Request(Struct, frozen=True, omit_defaults=True):
    kind: RequestKind
    questions: list[Question] = []
    plan: str = ""
    tool: str = ""  # these three describe a guarded call
    action: str = ""
    reason: str = ""


class Response(Struct, frozen=True, omit_defaults=True):
    """`unanswered` means that nobody answered in time, and `unattended` that nobody could be asked."""

    outcome: Literal["approved", "rejected", "unanswered", "unattended"]
    answers: list[str] = []  # one for each question
