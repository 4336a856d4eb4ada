"""What one run has said so far: masked, kept within its limits, and handed out in portions."""

from actors.session.mask import Mask
from protocol.frames import MAX_ACTIVITY, MAX_REPLY

MAX_LINE = 2000  # characters of a line of activity, a notice or a reason
CUT = f"\n\n[The reply was cut here: it is longer than {MAX_REPLY >> 20} MiB.]"


def brief_line(mask: Mask, text: str) -> str:
    line = mask(text)  # first, or the cut could fall inside a secret
    return line if len(line) <= MAX_LINE else line[:MAX_LINE] + "…"


class Reply:
    def __init__(self) -> None:
        self.activity: list[str] = []
        self.notice: str | None = None
        self.fresh = False  # something has come since the last portion
        self._raw: list[str] = []
        self._shown: list[str] = []
        self._length = 0
        self._lines_shown = 0
        self._room = MAX_REPLY - len(CUT)  # bytes; below zero once the reply is cut

    @property
    def text(self) -> str:
        return "".join(self._shown)

    def write(self, text: str) -> None:
        if self._room >= 0:
            self._raw.append(text)
            self.fresh = True

    def use(self, mask: Mask, line: str) -> None:
        if len(self.activity) < MAX_ACTIVITY:
            self.activity.append(brief_line(mask, line))
            self.fresh = True

    def trouble(self, mask: Mask, notice: str) -> None:
        self.notice = brief_line(mask, notice)
        self.fresh = True

    def portion(self, mask: Mask) -> tuple[int, str, list[str]]:
        """The offset, text and activity that are new."""
        text, held = mask.split("".join(self._raw))
        self._raw, self.fresh = [held], False
        offset, lines = self._length, self.activity[self._lines_shown :]
        self._lines_shown = len(self.activity)
        return offset, self._show(text), lines

    def finish(self, mask: Mask, whole: bool) -> str:
        rest = "".join(self._raw)
        self._show(mask(rest) if whole else mask.cut_short(rest))
        return self.text

    def _show(self, text: str) -> str:
        if self._room < 0:
            return ""
        data = text.encode(errors="replace")
        if len(data) > self._room:
            text = data[: self._room].decode(errors="ignore") + CUT
        self._room -= len(data)
        self._shown.append(text)
        self._length += len(text)
        return text
