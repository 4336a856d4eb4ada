"""What to do for a prompt: the steps of the first rule that matches. See docs/scripted-engine.md."""

import json
import os
import re
from typing import Any

Step = dict[str, Any]

ACTIONS = {"say", "recall", "tool", "wait", "pause", "retry", "fail", "usage", "quota", "misbehave"}


class Script:
    def __init__(self, path: str) -> None:
        self._path = path
        self._source = b""
        self._rules: list[dict[str, Any]] = []

    def steps(self, prompt: str, handle: str) -> list[Step]:
        for rule in self._load(self._path):
            if rule.get("handle", handle) == handle and (
                "when" not in rule or re.search(rule["when"], prompt)
            ):
                return list(rule["steps"])
        return []

    def _load(self, path: str) -> list[dict[str, Any]]:
        # Compared by content: two writes within one tick of the clock have the same time.
        descriptor = os.open(path, os.O_RDONLY)  # a file object would cost more than the rest of a turn
        try:
            source = os.read(descriptor, os.fstat(descriptor).st_size)
        finally:
            os.close(descriptor)
        if source != self._source:
            rules = json.loads(source)
            for rule in rules:
                if unknown := rule.keys() - {"when", "handle", "steps"}:
                    raise ValueError(f"{path}: a rule has the unknown key {unknown.pop()!r}")
                for step in rule["steps"]:
                    if len(step.keys() & ACTIONS) != 1:
                        raise ValueError(f"{path}: the step {step} needs one of {', '.join(sorted(ACTIONS))}")
            self._source, self._rules = source, rules
        return self._rules


def handle_in(brief: str) -> str:
    found = re.search(r"You are @([^,\s]+),", brief)
    return found[1] if found else ""
