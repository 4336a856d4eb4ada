"""python -m tests.sim.planted: put one fault at a time into the product, in memory, and see it caught."""

import inspect
import logging
import pkgutil
import sys
import textwrap
from contextlib import contextmanager

from tests.sim.kernel import Violation
from tests.sim.simulation import Simulation

SEEDS = 300

# The function, a piece of its source, and what takes that piece's place.
FAULTS = {
    "skip the recheck of a person's right": (
        "actors.rules.authority:authority",
        "call.starter and now.commands(call.starter)",
        "call.starter",
    ),
    "acknowledge before the commit": (
        "actors.room.actor:RoomActor.handle",
        "self._settle()\n    return result",
        "isinstance(message, commands.Post) or self._settle()\n    return result",
    ),
    "run a repeated Start again": (
        "actors.session.actor:Session._accept",
        " or self._runs.has_come_before(start.run)",
        "",
    ),
    "post a repeated message again": ("actors.room.talking:Talking.post", "key=key", "key=None"),
    "post a repeated delivery again": ("actors.room.firing:Firing.fire", "key=key", "key=None"),
    "give every webhook its maker's authority": (
        "actors.room.firing:Firing._call",
        "not command.authorised",
        "False",
    ),
    "act twice on a repeated tool call": (
        "actors.room.tools:RoomTools._answer",
        "frame.id not in turn.current_run.tool_answers",
        "True",
    ),
    "let a project have two executors": (
        "actors.workspace:Workspace._admit",
        "self.executing or ",
        "",
    ),
    "allow one turn past the cap": (
        "actors.rules.brakes:chain_brake",
        "turns >= turn_cap",
        "turns > turn_cap",
    ),
    "forget the depth of merged calls": (
        "actors.rules.authority:judge",
        "if lead.origin.is_person_speaking:",
        "if True:",
    ),
    "let a stopped turn's reply call": (
        "actors.room.running:Running._end",
        '"done" and not stop_reason',
        '"done"',
    ),
    "confirm a Stop before the process is gone": (
        "actors.session.reports:Reports.confirm_stops",
        "process is None or process.epoch >= epoch",
        "True",
    ),
    "spend no step": ("actors.room.steps:Steps.spend", "self._tally.steps -= 1", "pass"),
    "mark messages seen by a turn that never arrived": (
        "actors.room.members:Members.mark_prompt_seen",
        "turn.current_run.reached_engine and ",
        "",
    ),
    "deliver a cancelled order as an instruction": (
        "actors.room.queue:Queue.cancel",
        "self.mark_withdrawn(turn.member, turn.calls)",
        "pass",
    ),
    "give nested folders a workspace each": (
        "actors.rules.workspaces:workspaces_of",
        "(*reversed(folder.parents), folder)",
        "[folder]",
    ),
    "trust an older journal that a run never arrived": (
        "actors.room.watching:Watching.hear_runner_back",
        "run.id, run.runner_process",
        "run.id, runner.process",
    ),
    "give an order again after its runner has lost its journal": (
        "actors.room.stopping:Stopping.give_up",
        "self.members.mark_prompt_seen(turn, surely_kept=False)",
        "pass",
    ),
    "never tell a room of a vacancy": (
        "actors.room.running:Running.hear_vacancy",
        "self.turns.try_all_again(member.handle)",
        "pass",
    ),
    "lose the Recheck that follows a change of rights": (
        "coordinator.hub:Hub.recheck_rooms",
        "self._tell_all(Recheck())",
        "pass",
    ),
    "count a jump of the clock as a runner's silence": (
        "coordinator.clock:AwakeClock.now",
        "self._skipped += gap",
        "pass",
    ),
    "cut off a runner that is heard, and has yet to confirm a Stop": (
        "coordinator.hub:Hub.silent_since",
        "peer.heard if peer else ",
        "",
    ),
    "give a returning runner turns before its Stops": (
        "coordinator.hub:Hub._welcome",
        "stops = [order.frame for order in self._store.stop_orders_for(runner)]",
        "stops = []",
    ),
}


@contextmanager
def planted(fault):
    """The function keeps its identity and changes its code, so every caller has the fault."""
    name, piece, replacement = FAULTS[fault]
    function = pkgutil.resolve_name(name)
    source = textwrap.dedent(inspect.getsource(function))
    assert source.count(piece) == 1, f"{name} no longer has {piece!r}"
    made = {}
    exec(source.replace(piece, replacement), function.__globals__, made)
    sound, function.__code__ = function.__code__, made[function.__name__].__code__
    try:
        yield function
    finally:
        function.__code__ = sound


def catch(fault):
    """The first seed that shows it, and the promise that it breaks. A mere exception does not count."""
    with planted(fault):
        for seed in range(SEEDS):
            try:
                Simulation(seed).run()
            except Violation as violation:
                return f"seed {seed}: {violation}"
    return None


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    missed = 0
    for fault in sys.argv[1:] or FAULTS:
        caught = catch(fault)
        missed += not caught
        print(f"{fault}: {caught or 'NOT CAUGHT'}", flush=True)
    sys.exit(missed)
