"""Jobs that an agent detached by itself, as with `nohup job &`.

They outlive a process that is only being replaced. They end when the session is stopped or closed, and the
room is then told their names.
"""

from functools import partial
from typing import NamedTuple

from actors.actor import Address, World
from actors.engine import Exited, SparedJobs
from actors.session.ports import Link
from actors.session.runs import Runs
from protocol.frames import JobsEnded

MAX_NAME = 200  # characters of a job's command line


class JobsGone(NamedTuple):
    jobs: SparedJobs
    names: list[str]


class DetachedJobs:
    def __init__(self, world: World, session: Address, link: Link, runs: Runs) -> None:
        self.spared: list[SparedJobs] = []
        self.ending: list[SparedJobs] = []
        self._world, self._session, self._link, self._runs = world, session, link, runs

    def hear_exit(self, exit: Exited) -> None:
        self._tell_room(exit.ended_jobs)
        if exit.spared_jobs:
            self.spared.append(exit.spared_jobs)

    def end(self) -> None:
        while self.spared:
            self.ending.append(jobs := self.spared.pop())
            jobs.end(partial(self._tell_session, jobs))

    def hear_gone(self, gone: JobsGone) -> None:
        self.ending = [jobs for jobs in self.ending if jobs is not gone.jobs]
        self._tell_room(gone.names)

    def _tell_session(self, jobs: SparedJobs, names: list[str]) -> None:
        self._world.tell(self._session, JobsGone(jobs, names))

    def _tell_room(self, names: list[str]) -> None:
        if names:
            room, _, session = self._session.name.partition("/")
            self._link.send(JobsEnded(room, session, [self._runs.mask(name)[:MAX_NAME] for name in names]))
