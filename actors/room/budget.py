"""What the room has spent today, and the brakes that follow from spending."""

from actors.records import Spending
from actors.room.settings import Settings
from actors.room.work import UnitOfWork
from actors.rules.brakes import Spent, day_of, is_budget_spent, spending_brakes
from protocol.frames import Usage
from protocol.rules import Rule


class Budget:
    def __init__(self, work: UnitOfWork, settings: Settings) -> None:
        self._work = work
        self._settings = settings
        self._spent = Spent(day_of(work.now))
        for spending in work.store.spending(work.room, self._spent.day):
            self._add_to_today(spending.usage)

    def spend(self, handle: str, usage: Usage, turns: int) -> None:
        self._add_to_today(usage)
        day = self._spent.day
        self._work.save(Spending(room=self._work.room, member=handle, day=day, usage=usage, turns=turns))

    @property
    def is_spent(self) -> bool:
        return is_budget_spent(self._settings.current, self._spent, self._work.now)

    def brakes_on(self, project: str) -> list[Rule]:
        projects = self._work.directory.projects
        return spending_brakes(self._settings.current, projects[project], self._spent, self._work.now)

    def _add_to_today(self, usage: Usage) -> None:
        today = day_of(self._work.now)
        before = self._spent if self._spent.day == today else Spent(today)
        self._spent = Spent(today, before.tokens + usage.tokens, before.cost + usage.cost)
