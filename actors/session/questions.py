"""Prepares an engine's request to a person for the room: masked, and within the limits of a card."""

from actors.session.mask import Mask
from protocol.questions import MAX_OPTIONS, MAX_QUESTIONS, MAX_SHOWN, Option, Question, Request

MAX_PHRASE = 2000  # characters of a question, an option or a reason


def fit_for_room(mask: Mask, request: Request) -> Request:
    def shown(text: str, limit: int = MAX_PHRASE) -> str:
        """A person decides on this text, so a cut must be plain to see."""
        text = mask(text)  # first, or the cut could fall inside a secret
        if len(text) <= limit:
            return text
        half = limit // 2
        return f"{text[:half]}\n[{len(text) - 2 * half:,} characters are left out here]\n{text[-half:]}"

    questions = [
        Question(
            shown(question.text),
            [Option(shown(each.label), shown(each.description)) for each in question.options[:MAX_OPTIONS]],
            question.multiple,
        )
        for question in request.questions[:MAX_QUESTIONS]
    ]
    return Request(
        request.kind,
        questions,
        plan=shown(request.plan, MAX_SHOWN),
        tool=shown(request.tool),
        action=shown(request.action, MAX_SHOWN),
        reason=shown(request.reason),
    )
