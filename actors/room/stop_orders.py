"""The Stops that runners have yet to confirm."""

from collections.abc import Collection

from actors.lines import line
from actors.records import StopOrder
from actors.room.transcript import Transcript
from actors.room.work import UnitOfWork
from protocol import frames


class StopOrders:
    """An order stays on disk until it is confirmed, so that a runner that is away gets it on its return."""

    def __init__(self, work: UnitOfWork, transcript: Transcript) -> None:
        self._work = work
        self._transcript = transcript
        self._by_session = {order.session: order for order in work.store.stop_orders(work.room)}

    def is_open_for(self, session: str) -> bool:
        return session in self._by_session

    @property
    def runners(self) -> set[str]:
        return {order.runner for order in self._by_session.values()}

    def give(self, runner: str, session: str, epoch: int, runs: Collection[str], announce: bool) -> None:
        """A session has one open order at most, so a new order takes in the one before it."""
        if earlier := self._by_session.get(session):
            if earlier.epoch >= epoch and set(earlier.runs).issuperset(runs):
                return
            epoch, runs = max(epoch, earlier.epoch), {*earlier.runs, *runs}
            announce = announce or earlier.announce
        room = self._work.room
        order = StopOrder(
            room=room, session=session, runner=runner, epoch=epoch, runs=sorted(runs), announce=announce
        )
        self._by_session[session] = order
        self._work.save(order)
        self._work.send(runner, order.frame)

    def send_again(self, runner: str) -> None:
        for order in self._by_session.values():
            if order.runner == runner:
                self._work.send(runner, order.frame)

    def confirm(self, runner: str, stopped: frames.Stopped) -> None:
        order = self._by_session.get(stopped.session)
        if not order or order.runner != runner or stopped.epoch < order.epoch:
            return
        del self._by_session[stopped.session]
        self._work.drop(order)
        more_to_come = any(other.runner == runner and other.announce for other in self._by_session.values())
        if order.announce and not more_to_come:
            self._transcript.announce(line("stop-confirmed", runner=runner))
