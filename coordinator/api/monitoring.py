"""Health and metrics."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from starlette.responses import JSONResponse, Response

from actors.inspection import inspect, stuck
from actors.turn import LIVE
from coordinator.api.routing import Access, Visit, route
from coordinator.core import Core

if TYPE_CHECKING:
    from prometheus_client import Metric

STUCK = 5  # seconds at one message, past which an actor makes the coordinator unhealthy

_TOTALS = {
    "messages": "Messages written.",
    "tokens": "Tokens that turns have used, cached ones included.",
    "cost_dollars": "What turns have cost, as their engines report it.",
    "turn_waiting_seconds": "Time that the ended turns spent before they started.",
    "turn_running_seconds": "Time that the ended turns ran.",
}


@route("GET", "/health", Access.ANYONE)
async def health(visit: Visit) -> Response:
    """200 while the actors and the database answer; otherwise 503, or no answer. It names nothing."""
    try:
        visit.core.store.tally("")
        well = not stuck(visit.core.supervisor, STUCK)
    except sqlite3.Error:
        well = False
    return JSONResponse({"status": "ok" if well else "stuck"}, 200 if well else 503)


@route("GET", "/metrics", Access.OWNER, monitors=True)
async def metrics(visit: Visit) -> Response:
    """Prometheus metrics, for the owner and for the staff that `monitors` names."""
    import prometheus_client as prometheus

    registry = prometheus.CollectorRegistry()
    prometheus.ProcessCollector(registry=registry)
    registry.register(_Collector(visit.core))
    return Response(prometheus.generate_latest(registry), media_type="text/plain; version=0.0.4")


class _Collector:
    def __init__(self, core: Core) -> None:
        self._core = core

    def collect(self) -> Iterator["Metric"]:
        from prometheus_client.core import CounterMetricFamily as Total
        from prometheus_client.core import GaugeMetricFamily as Gauge

        def labelled(family: Total | Gauge, values: dict[Any, int]) -> "Metric":
            for labels, value in values.items():
                family.add_metric(labels, value)
            return family

        core = self._core
        ended, totals = core.turn_log.ended, core.turn_log.totals
        for name, meaning in _TOTALS.items():
            yield Total(f"otagh_{name}", meaning, totals[name])
        yield labelled(Total("otagh_turns_ended", "Turns that have ended.", labels=["state", "mode"]), ended)
        live: Counter[str] = Counter(turn.state for turn in core.store.live_turns())
        yield labelled(Gauge("otagh_turns", "Open turns.", labels=["state"]), {(s,): live[s] for s in LIVE})
        runners = [runner.name for runner in core.directory.listed_runners if runner.key]
        yield labelled(
            Gauge("otagh_runner_online", "1 while the runner is connected.", labels=["runner"]),
            {(name,): core.hub.silent_since(name) is None for name in runners},
        )
        actors = inspect(core.supervisor)
        kinds = Counter(actor.kind for actor in actors)
        yield labelled(
            Gauge("otagh_actors", "The coordinator's live actors.", labels=["kind"]),
            {(kind,): kinds[kind] for kind in ("room", "chain", "project")},
        )
        yield Gauge("otagh_mailbox_messages", "Messages that wait.", sum(actor.mailbox for actor in actors))
        oldest = max((actor.oldest for actor in actors), default=0)
        yield Gauge("otagh_mailbox_oldest_seconds", "Age of the oldest unfinished message.", oldest)
        yield Total("otagh_actor_restarts", "Actors rebuilt after a failure.", core.supervisor.failures)
