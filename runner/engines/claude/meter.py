"""Counts what Claude Code spends while it works, without waiting for the result that ends a turn.

The engine is asked for its session's total, because only that has the cost and the subagents' tokens.
"""

from collections.abc import Callable
from functools import partial

from actors.engine import NO_USAGE, Spent
from protocol.frames import Usage
from runner.engines.claude.control import Control
from runner.engines.claude.run import usage_of
from runner.engines.driver import Json, LineDriver


class Meter:
    def __init__(self, driver: LineDriver, control: Control) -> None:
        self._driver, self._control = driver, control
        self._total_counted: Usage | None = NO_USAGE  # None while it is unknown
        self._counted_since_result = NO_USAGE
        self._is_asking = False
        self._run_to_ask_for: str | None = None

    def start(self) -> None:
        """The total of a resumed session begins with what its earlier processes spent."""
        if self._driver.launch.resume:
            self._total_counted = None
            self._ask(self._hear_first_total)

    def read_soon_for(self, run: str) -> None:
        """The engine is asked at the next tick, by when it has added up the request that has just ended."""
        self._run_to_ask_for = run
        self._driver.tick_soon()

    def read_if_due(self) -> None:
        """Only one question is open at a time, however slowly the engine answers."""
        if self._run_to_ask_for and self._total_counted is not None and not self._is_asking:
            run, self._run_to_ask_for, self._is_asking = self._run_to_ask_for, None, True
            self._ask(partial(self._hear_total, run))

    def not_yet_counted(self, result: Json) -> Usage:
        # The result's `usage` leaves out subagents, and its `total_cost_usd` counts the whole session.
        usage = usage_of(result.get("model_usage_since_last_result"))
        if self._counted_since_result is not NO_USAGE:
            usage, self._counted_since_result = usage.beyond(self._counted_since_result), NO_USAGE
        if usage is not NO_USAGE and self._total_counted is not None:
            self._total_counted += usage
        return usage

    def _hear_first_total(self, answer: Json) -> None:
        self._total_counted = _total_in(answer)
        self._driver.tick_soon()

    def _hear_total(self, run: str, answer: Json) -> None:
        total, counted = _total_in(answer), self._total_counted
        if total is not None and counted is not None and (more := total.beyond(counted)).tokens:
            self._total_counted = counted + more
            self._counted_since_result += more
            self._driver.tell(Spent(run, more))
        self._is_asking = False
        if self._run_to_ask_for:
            self._driver.tick_soon()

    def _ask(self, then: Callable[[Json], None]) -> None:
        # Unless it is detached, a prompt or an interrupt would wait for the answer.
        self._control.ask(then, subtype="get_usage", skip_behaviors=True, detached=True)


def _total_in(answer: Json) -> Usage | None:
    session = answer.get("response", {}).get("session")
    return usage_of(session["model_usage"]) if session else None
