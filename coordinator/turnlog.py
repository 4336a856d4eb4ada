"""Each change of a turn becomes a line of the log, and a count for the metrics. Neither holds any text."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from copy import copy
from functools import partial

from actors.ports import Feed
from actors.records import Message, Record, Spending, Tally
from actors.turn import LIVE, Decision, Turn
from protocol.frames import Entry, Progress, Status

log = logging.getLogger("turn")

_LINE = "room=%s chain=%s turn=%s member=%s state=%s mode=%s rule=%s"


class TurnLog:
    """Stands between the rooms and their feed. Its counts begin with this process."""

    def __init__(
        self, feed: Feed, live: Iterable[Turn], after_commit: Callable[[Callable[[], object]], None]
    ) -> None:
        self._feed = feed
        self._after_commit = after_commit
        self._last: dict[str, list[Decision]] = {
            turn.id: turn.story[-1:] for turn in live
        }  # of each live turn
        self.ended: Counter[tuple[str, str]] = Counter()  # turns, by state and mode
        self.totals: defaultdict[str, float] = defaultdict(float)

    def streamed(self, room: str, subject: str, frame: Progress | Status) -> None:
        self._feed.streamed(room, subject, frame)

    def worked(self, turn: Turn, entries: list[Entry]) -> None:
        self._feed.worked(turn, entries)

    def committed(self, tally: Tally, records: Iterable[Record]) -> None:
        # The room may change a turn again before the round is on disk, so the log keeps a copy.
        records = [copy(record) if isinstance(record, Turn) else record for record in records]
        self._feed.committed(tally, records)
        self._after_commit(partial(self._note, records))

    def _note(self, records: list[Record]) -> None:
        for record in records:
            if isinstance(record, Turn):
                self._changed(record)
            elif isinstance(record, Message):
                self._add(messages=1)
            elif isinstance(record, Spending):
                self._add(tokens=record.usage.tokens, cost_dollars=record.usage.cost)

    def _changed(self, turn: Turn) -> None:
        last, latest = self._last.pop(turn.id, None), turn.story[-1:]
        if turn.state in LIVE:
            self._last[turn.id] = latest
        elif last is None and turn.created != turn.ended:
            return  # it ended earlier, and a Retry or a late reply has touched it
        if latest and latest != last:
            log.info(
                _LINE, turn.room, turn.lead.chain, turn.id, turn.member, turn.state, turn.mode, turn.rule
            )
        if turn.ended:
            started = turn.started or turn.ended
            self._add(turn_waiting_seconds=started - turn.created, turn_running_seconds=turn.ended - started)
            self.ended[turn.state, turn.mode] += 1

    def _add(self, **amounts: float) -> None:
        for name, amount in amounts.items():
            self.totals[name] += amount
