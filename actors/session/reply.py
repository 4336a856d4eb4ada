"""The text that one run is writing: masked, kept within its limit, and handed out in portions.

A run writes passages. Each but the last is set aside as narration, and the last one is the reply.
"""

import re
from collections import deque

from actors.session.mask import Mask
from protocol.frames import MAX_REPLY

MAX_LINE = 2000  # characters of a line of activity, a notice or a reason
CUT = f"\n\n[The middle of this reply was cut: it is longer than {MAX_REPLY >> 20} MiB.]\n\n"
KEPT_AT_EACH_END = MAX_REPLY // 2 - len(CUT)  # bytes

_CODE_FENCE = re.compile(rb"\n {0,3}```")


def brief_line(mask: Mask, text: str) -> str:
    line = mask(text)  # first, or the cut could fall inside a secret
    return line if len(line) <= MAX_LINE else line[:MAX_LINE] + "…"


class Passage:
    """If it grows too long it keeps its beginning and its end, since the end holds the mentions."""

    def __init__(self) -> None:
        self._unmasked: list[str] = []
        self._streamed: list[str] = []
        self._streamed_length = 0
        self._size = 0  # in bytes
        self._latest: deque[bytes] = deque()  # enough pieces to make the end
        self._size_of_latest = 0
        self._fences_before_latest = 0

    @property
    def streamed(self) -> str:
        return "".join(self._streamed)

    def write(self, text: str) -> None:
        self._unmasked.append(text)

    def portion(self, mask: Mask) -> tuple[int, str]:
        """The offset and the text that are new. Past the limit nothing more is streamed."""
        text, held = mask.split("".join(self._unmasked))
        self._unmasked = [held]
        return self._streamed_length, self._keep(text)

    def finish(self, mask: Mask, whole: bool) -> str:
        rest = "".join(self._unmasked)
        self._keep(mask(rest) if whole else mask.cut_short(rest))
        return self.streamed if self._size <= MAX_REPLY else self._without_middle()

    def _keep(self, text: str) -> str:
        """Returns the part that is within the limit."""
        data, room = text.encode(errors="replace"), MAX_REPLY - self._size
        self._size += len(data)
        if self._size > KEPT_AT_EACH_END:
            self._keep_as_latest(data)
        if len(data) > room:
            text = data[: max(room, 0)].decode(errors="ignore")
        if text:
            self._streamed.append(text)
            self._streamed_length += len(text)
        return text

    def _keep_as_latest(self, data: bytes) -> None:
        if not self._latest:
            self._fences_before_latest = _count_fences(b"\n" + self.streamed.encode(errors="replace"))
        self._latest.append(data)
        self._size_of_latest += len(data)
        if self._size_of_latest > 2 * MAX_REPLY:
            self._drop_all_but_the_end()

    def _drop_all_but_the_end(self) -> None:
        data = b"".join(self._latest)
        cut = max(0, len(data) - KEPT_AT_EACH_END)
        cut = max(cut, data.find(b"\n", cut, cut + MAX_LINE))  # between two lines, if one ends soon
        self._fences_before_latest += _count_fences(data[:cut])
        self._latest, self._size_of_latest = deque([data[cut:]]), len(data) - cut

    def _without_middle(self) -> str:
        """A code block that is cut is closed and opened again, or the end's code and prose would swap."""
        self._drop_all_but_the_end()
        beginning = self.streamed.encode(errors="replace")[:KEPT_AT_EACH_END]
        closing = "\n```" * (_count_fences(b"\n" + beginning) % 2)
        opening = "```\n" * (self._fences_before_latest % 2)
        end = self._latest[0].decode(errors="ignore")
        return beginning.decode(errors="ignore") + closing + CUT + opening + end


def _count_fences(data: bytes) -> int:
    return len(_CODE_FENCE.findall(data))


class Reply:
    def __init__(self) -> None:
        self.passage = Passage()
        self.passage_number = 0
        self.notice: str | None = None
        self.fresh = False  # something has come since the last portion
        self._narration = ""  # the latest passage that was set aside

    def write(self, text: str) -> None:
        self.passage.write(text)
        self.fresh = True

    def trouble(self, mask: Mask, notice: str) -> None:
        self.notice = brief_line(mask, notice)
        self.fresh = True

    def set_aside(self, mask: Mask) -> str:
        """Begin a new passage. Returns the last one, or "" if that said nothing."""
        text = self.passage.finish(mask, whole=False)
        self.passage = Passage()
        if text:
            self.passage_number += 1
            self.fresh = True
        if not text.strip():
            return ""
        self._narration = text
        return text

    def finish(self, mask: Mask, whole: bool) -> tuple[str, bool]:
        """The last text that the agent wrote, and whether that had been set aside as narration."""
        text = self.passage.finish(mask, whole)
        return (self._narration, True) if self._narration and not text.strip() else (text, False)
