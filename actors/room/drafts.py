"""The text that running turns have streamed so far, for people who begin to watch in the middle."""

from msgspec.structs import replace

from actors.room.work import UnitOfWork
from protocol import frames
from protocol.frames import Progress


class _Draft:
    """The text is kept in pieces, so that a frame costs no more when the draft is long."""

    def __init__(self, first: Progress) -> None:
        self._first = first
        self._passage = first.passage
        self._pieces: list[str] = []
        self._shown_length = 0
        self._streamed_length = 0  # greater than what is shown if frames were lost; `Ended` has it all
        self._activity: list[str] = []
        self._notice: str | None = None

    def add(self, frame: Progress) -> Progress:
        """Returns the frame as watchers get it: without text that they have, and with no gap before it."""
        if frame.passage < self._passage:
            return replace(frame, offset=self._shown_length, text="", passage=self._passage)
        if frame.passage > self._passage:  # the earlier text is now in the turn's activity
            self._passage, self._pieces = frame.passage, []
            self._shown_length = self._streamed_length = 0
        offset = self._shown_length
        text = frame.text[max(0, self._streamed_length - frame.offset) :]
        if text:
            self._streamed_length = frame.offset + len(frame.text)
            if offset < frames.MAX_REPLY:
                self._pieces.append(text)
                self._shown_length += len(text)
        if frame.activity:
            self._activity += frame.activity[: frames.MAX_OUTLINE - len(self._activity)]
        if frame.notice is not None:
            self._notice = frame.notice
        if offset == frame.offset and len(text) == len(frame.text):
            return frame
        return replace(frame, offset=offset, text=text)

    def whole(self) -> Progress:
        text = "".join(self._pieces)
        self._pieces = [text]
        lost = self._streamed_length - self._shown_length
        rest = {"activity": [*self._activity], "notice": self._notice, "passage": self._passage}
        return replace(self._first, offset=lost, text=text, **rest)


class Drafts:
    def __init__(self, work: UnitOfWork) -> None:
        self._work = work
        self._by_turn: dict[str, _Draft] = {}

    def add(self, turn: str, frame: Progress) -> None:
        draft = self._by_turn.get(turn)
        if draft is None:
            draft = self._by_turn[turn] = _Draft(frame)
        self._work.feed.streamed(self._work.room, turn, draft.add(frame))

    def discard(self, turn: str) -> None:
        self._by_turn.pop(turn, None)

    def by_turn(self) -> dict[str, Progress]:
        return {turn: draft.whole() for turn, draft in self._by_turn.items()}
