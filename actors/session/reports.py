"""What a session owes its room apart from runs: its status, confirmations of Stops, and word of a vacancy."""

from actors.session.ports import Link
from actors.session.process import EngineProcess
from protocol.frames import Status, Stopped, Vacancy
from protocol.rules import Rule


class Reports:
    def __init__(self, link: Link, room: str, session: str) -> None:
        self.unconfirmed_stops: set[int] = set()  # their epochs
        self.refused_by: Rule | None = None  # a run was refused by this rule, so a `Vacancy` is owed
        self._link = link
        self._key = (room, session)
        self._cold = Status(room, session, "cold")
        self._last_status: Status | None = self._cold

    @property
    def owes_nothing(self) -> bool:
        return not (self.unconfirmed_stops or self.refused_by)

    def repeat_status(self) -> None:
        """Have the next status sent, even if it has not changed."""
        self._last_status = None

    def send_status(self, process: EngineProcess | None) -> None:
        status, last = self._cold, self._last_status
        if process:
            # The room knows that a session with a running turn is busy, so a warm turn costs no `Status`.
            phase = "idle" if process.phase == "busy" and last and last.phase == "idle" else process.phase
            mode, background = process.launch.mode, process.background
            if last and (last.phase, last.mode, last.background) == (phase, mode, background):
                return
            status = Status(*self._key, process.phase, mode, background)
        if status != last:
            self._last_status = status
            self._link.send(status)

    def confirm_stops(self, process: EngineProcess | None) -> None:
        for epoch in sorted(self.unconfirmed_stops):
            if process is None or process.epoch >= epoch:
                self._link.send(Stopped(*self._key, epoch))
                self.unconfirmed_stops.remove(epoch)

    def send_vacancy(self) -> None:
        self._link.send(Vacancy(*self._key))
        self.refused_by = None
