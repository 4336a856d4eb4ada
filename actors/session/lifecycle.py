"""The phases of a session. A change that is not in a phase's row does nothing, as when an event is late."""

from typing import Literal

from protocol.frames import Phase

Change = Literal["launch", "ready", "work", "rest", "interrupt", "close", "exit"]

# fmt: off
LIFECYCLE: dict[Phase, dict[Change, Phase]] = {
    "cold":         {"launch": "starting"},
    "starting":     {"ready": "idle",                             "close": "closing", "exit": "cold"},
    "idle":         {"work": "busy",                              "close": "closing", "exit": "cold"},
    "busy":         {"rest": "idle", "interrupt": "interrupting", "close": "closing", "exit": "cold"},
    "interrupting": {                                             "close": "closing", "exit": "cold"},
    "closing":      {                                                                 "exit": "cold"},
}
# fmt: on
