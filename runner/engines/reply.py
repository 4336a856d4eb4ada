"""What a run says, whichever engine runs it."""

from typing import Any

from actors.engine import SetAside
from protocol.frames import MAX_REPLY
from runner.engines.driver import LineDriver

SUBJECTS = (
    *("command", "file_path", "filePath", "pattern", "path", "url"),
    *("query", "description", "title", "action", "reason", "skill", "member"),
)


class ReplyAssembler:
    """Turns text blocks, streamed or whole, into the pieces of text that a session is told.

    A block is streamed, and may be repeated whole. When a request is retried it is streamed again from its
    start, so only text that goes beyond what was given out is new. A retry that says something else sets
    the first attempt aside.
    """

    def __init__(self, driver: LineDriver, run: str) -> None:
        self._driver, self._run = driver, run
        self._has_text = False  # since text was last set aside
        self._gap = ""  # what comes before the next block
        self._given: list[str] = []  # the beginning of the block that is not yet whole
        self._given_length = 0
        self._expected = ""  # what a new attempt must repeat before it says anything new
        self._expected_length = self._repeated = 0

    def begin_attempt(self) -> None:
        self._expected, self._expected_length, self._repeated = "".join(self._given), self._given_length, 0

    def add(self, text: str) -> None:
        if (length := min(len(text), self._expected_length - self._repeated)) > 0:
            if text.startswith(self._expected[self._repeated : self._repeated + length]):
                self._repeated += length
                text = text[length:]
            else:
                text = self._expected[: self._repeated] + text
                self.set_aside()
        if text:
            self._driver.add_text(self._run, self._gap + text)
            if self._given_length < MAX_REPLY:  # the rest of so long a block is not compared
                self._given.append(text)
            self._given_length += len(text)
            self._gap, self._has_text = "", True

    def add_whole_block(self, text: str) -> None:
        self.begin_attempt()
        self.add(text)
        self.end_block()

    def end_block(self) -> None:
        if self._given:
            self._gap = "\n\n"
        self._given, self._expected = [], ""
        self._given_length = self._expected_length = self._repeated = 0

    def join_next_block(self) -> None:
        """The model ran out of tokens, perhaps in the middle of a word, and goes on from there."""
        self._gap = ""

    def set_aside(self) -> None:
        """What the agent has written so far is not its reply."""
        if self._has_text:
            self._driver.tell(SetAside(self._run))
        self.end_block()
        self._gap, self._has_text = "", False


def subject_of(arguments: dict[str, Any]) -> str:
    """What a tool works on. It is not cut, which could split a secret before masking."""
    return str(next((arguments[key] for key in SUBJECTS if key in arguments), ""))
