"""What a notice says, in its person's language. English is written in place, and is the catalogue's key."""

from functools import cache
from urllib.parse import quote

from actors.lines import LINES, words
from actors.records import Message, Wording
from coordinator.channels.records import Language
from coordinator.needs import Need
from coordinator.panel.assets import persian
from coordinator.store.store import Store
from protocol.errors import Refusal

_persian = cache(persian)


class Phrasebook:
    def __init__(self, store: Store, panel_url: str, language: Language) -> None:
        self._store = store
        self._panel_url = panel_url
        self._is_persian = language == "fa"

    def say(self, english: str, **values: object) -> str:
        return (_persian("notices")[english] if self._is_persian else english).format(**values)

    def line(self, line: Wording) -> str:
        return words(line, LINES | _persian("lines") if self._is_persian else LINES)

    def refusal(self, refusal: Refusal) -> str:
        template = _persian("refusals").get(refusal.code or "") if self._is_persian else None
        return template.format_map(refusal.facts) if template else str(refusal)

    def room_title(self, name: str) -> str:
        room = self._store.room(name)
        return (room and room.title) or name

    def link(self, need: Need) -> str:
        return self.link_to(need.room, need.seq)

    def link_to(self, room: str, seq: int) -> str:
        return f"{self._panel_url}/#/rooms/{quote(room)}/{seq}"

    def link_to_needs_you(self) -> str:
        return f"{self._panel_url}/#/needs"

    def headline(self, need: Need) -> str:
        """Which room, and why. It holds nothing that an agent wrote."""
        return f"{self.room_title(need.room)}: {self._reason(need)}"

    def _reason(self, need: Need) -> str:
        member = self.member_of(need)
        match need.card.kind if need.card else need.kind:
            case "run":
                return self.say("@{member} asks for a Go", member=member)
            case "task":
                return self.say("@{member} proposes a task", member=member)
            case "question":
                return self.say("@{member} has a question", member=member)
            case "plan":
                return self.say("@{member} presents a plan", member=member)
            case "permission":
                return self.say("@{member} needs permission", member=member)
            case "held":
                return self.say("The call to @{member} is held", member=member)
            case "cut-off":
                return self.say("@{member} is cut off", member=member)
            case "long":
                return self.say("@{member} has been working for a long time", member=member)
            case "failed":
                return self.say("@{member} failed", member=member)
            case "blocked":
                return self.say("Background work keeps @{member} from answering", member=member)
            case "mention":
                author = need.message.author if need.message else ""
                return self.say("{author} mentioned you", author=f"@{member}" if member else author)
            case "at-rest":
                return self.say("@{member} has finished", member=member)
            case "paused":
                return self.say("A schedule has paused after three failures")
        return self.say("Something needs you")

    def member_of(self, need: Need) -> str | None:
        if subject := need.card or need.turn:
            return subject.member
        message = self.message_of(need)
        return message.author if message and message.kind == "terminal" else None

    def message_of(self, need: Need) -> Message | None:
        return self._store.message(need.room, need.seq)

    def text(self, need: Need) -> str:
        """What was written, for a person who has turned message text on."""
        if card := need.card:
            questions = (question.text for question in card.questions)
            return "\n".join(
                filter(None, [card.action, card.reason, card.title, card.description, *questions])
            )
        if need.turn:
            return self.line(need.turn.story[-1].line)
        return self.text_of(self.message_of(need))

    def text_of(self, message: Message | None) -> str:
        if not message:
            return ""
        return self.line(message.line) if message.line else message.text

    def test_notice(self) -> str:
        return self.say("This is a test. Notices from Otagh will reach you here.")

    def digest(self, needs: list[Need]) -> str:
        return self.say("{count} things need you", count=len(needs))
