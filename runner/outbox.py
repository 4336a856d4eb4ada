"""Which of the journal's `Activity` frames the coordinator has yet to acknowledge, and when each was sent."""

from itertools import islice

FrameKey = tuple[str, int]  # a run, and the number of one of its frames

NEVER = float("-inf")


class Outbox:
    """The frames themselves stay on disk, so that a long outage costs little memory."""

    def __init__(self) -> None:
        self._sent_at: dict[FrameKey, float] = {}  # the one that has waited longest is first

    def add(self, key: FrameKey, sent_at: float = NEVER) -> None:
        self._sent_at[key] = sent_at

    def remove(self, key: FrameKey) -> bool:
        return self._sent_at.pop(key, None) is not None

    def make_all_due(self) -> None:
        self._sent_at = dict.fromkeys(self._sent_at, NEVER)

    def take_due(self, most: int, sent_before: float, now: float) -> list[FrameKey]:
        """They count as sent now."""
        due = [key for key, at in islice(self._sent_at.items(), most) if at <= sent_before]
        for key in due:
            del self._sent_at[key]
            self._sent_at[key] = now
        return due
