"""What a run says, whichever engine runs it."""

from typing import Any

from protocol.frames import MAX_REPLY

SUBJECTS = (
    *("command", "file_path", "filePath", "pattern", "path", "url"),
    *("query", "description", "title", "action", "reason"),
)


class Reply:
    """Turns text blocks, streamed or whole, into pieces that join to the reply.

    A block is streamed, and may be repeated whole. When a request is retried it is streamed again from its
    start, and what was given out cannot be taken back: so only text that goes beyond it is new.
    """

    def __init__(self) -> None:
        self._size = 0
        self._given: list[str] = []  # of the block that is not yet whole
        self._expected = ""  # what a new attempt must repeat before it says anything new
        self._repeated = 0

    def begin(self) -> None:
        self._expected, self._repeated = "".join(self._given), 0

    def add(self, text: str) -> str:
        if left := self._expected[self._repeated : self._repeated + len(text)]:
            if text.startswith(left):
                self._repeated += len(left)
                text = text[len(left) :]
            else:
                text = self._expected[: self._repeated] + text
                self.end()
        if not text or self._size > MAX_REPLY:
            return ""
        gap = "\n\n" if self._size and not self._given else ""
        self._given.append(text)
        self._size += len(text)
        return gap + text

    def whole(self, text: str) -> str:
        self.begin()
        rest = self.add(text)
        self.end()
        return rest

    def end(self) -> None:
        """What follows is a new block."""
        self._given, self._expected, self._repeated = [], "", 0


def subject_of(arguments: dict[str, Any]) -> str:
    """What a tool works on. It is not cut, which could split a secret before masking."""
    return str(next((arguments[key] for key in SUBJECTS if key in arguments), ""))
