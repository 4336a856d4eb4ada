"""A session's phases. A step that is not in a phase's row changes nothing, as when an event comes late."""

from typing import Literal

from protocol.frames import Phase

Step = Literal["launch", "ready", "work", "rest", "interrupt", "close", "exit"]

# fmt: off
LIFECYCLE: dict[Phase, dict[Step, Phase]] = {
    "cold":         {"launch": "starting"},
    "starting":     {"ready": "idle",                             "close": "closing", "exit": "cold"},
    "idle":         {"work": "busy",                              "close": "closing", "exit": "cold"},
    "busy":         {"rest": "idle", "interrupt": "interrupting", "close": "closing", "exit": "cold"},
    "interrupting": {                                             "close": "closing", "exit": "cold"},
    "closing":      {                                                                 "exit": "cold"},
}
# fmt: on
