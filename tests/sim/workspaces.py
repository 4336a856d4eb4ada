"""A runner's workspaces with no files in them: some authorised turns get a diff, and some are then undone."""

from types import SimpleNamespace

from actors.ids import turn_of_run
from protocol import frames
from protocol.changes import Changes, Place


class Workspaces:
    """It is its own gate and its own outbox. Reports outlive the runner, as those on its disk do."""

    def __init__(self, machine, to_session):
        self.machine, self.kernel = machine, machine.kernel
        self.gate = self.outbox = self
        self.folders = SimpleNamespace(configure=lambda config: None)
        self.to_session = to_session
        self.places = {}  # of the authorised runs

    def close(self):
        pass

    def erase(self, erasures):
        return erasures

    def receive(self, frame):
        if isinstance(frame, frames.Start) and frame.mode == "authorised":
            self.places[frame.run] = Place(frame.project, frame.room)
        self.to_session(frame)

    def send(self, frame):
        place = isinstance(frame, frames.Ended) and frame.reached and self.places.pop(frame.run, None)
        reports = self._reports(place, turn_of_run(frame.run)) if place and self.kernel.chance(0.1) else []
        # The diff of a turn that was stopped follows its end.
        for each in [frame, *reports] if reports and frame.outcome == "interrupted" else [*reports, frame]:
            self.machine.send(each)

    def _reports(self, place, turn):
        reports = [frames.TurnChanged(self.kernel.new_id(), place, turn, Changes(files=1), b"diff")]
        if self.kernel.chance(0.3):
            reports.append(frames.Undone(self.kernel.new_id(), place, [turn], "owner", False, [turn], 1))
        self.machine.reports |= {report.id: report for report in reports}
        return reports

    def resend(self, older_than=None):
        for report in list(self.machine.reports.values()):
            self.machine.send(report)

    def filed(self, id):
        self.machine.reports.pop(id, None)
