"""The steps that full authority may take with nobody watching."""

from actors.lines import line
from actors.room.settings import Settings
from actors.room.transcript import Transcript
from actors.room.work import UnitOfWork


class Steps:
    """The count is in the room's tally, which is saved with whatever change caused the count to move."""

    def __init__(self, work: UnitOfWork, settings: Settings, transcript: Transcript) -> None:
        self._tally = work.tally
        self._settings = settings
        self._transcript = transcript

    @property
    def allowance_number(self) -> int:
        return self._tally.step_allowance_number

    def refill(self) -> None:
        self._tally.steps = self._settings.current.turn_cap
        self._tally.told_no_step_is_left = False
        self._tally.step_allowance_number += 1

    def empty(self) -> None:
        self._tally.steps = 0
        self._tally.step_allowance_number += 1

    def limit_to_turn_cap(self) -> None:
        self._tally.steps = min(self._tally.steps, self._settings.current.turn_cap)

    def spend(self) -> None:
        self._tally.steps -= 1
        if not self._tally.steps and not self._tally.told_no_step_is_left:
            self._tally.told_no_step_is_left = True
            self._transcript.announce(line("steps-spent"))

    def refund(self, allowance_number: int) -> None:
        """Give back the step of a refused run, unless a refill or a Stop has replaced the steps since."""
        if allowance_number == self.allowance_number:
            self._tally.steps += 1
            self.limit_to_turn_cap()
