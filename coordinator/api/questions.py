"""Answering a terminal's question."""

from msgspec import Struct

from actors.room import commands
from coordinator import views
from coordinator.api.routing import Access, Visit, route
from coordinator.api.turns import card_of


class Answers(Struct, forbid_unknown_fields=True):
    answers: list[str]


@route("POST", "/api/cards/{card}/answer", Access.COMMANDER)
async def answer(visit: Visit, body: Answers) -> views.CardView:
    """Answer a card of the kind `question`, with one text for each of its questions."""
    await visit.command(commands.AnswerQuestion, visit["card"], body.answers)
    return card_of(visit)
