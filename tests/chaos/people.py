"""The traffic of a chaos run: what people do, what they were promised, and what the engines answer."""

import contextlib
import itertools
import threading
import time

import httpx

from tests.chaos.cluster import PROJECTS, ROOMS

WORDS = ("quick", "slow", "slow", "relay", "relay", "daemon", "job", "lookup", "permit")


def script(gate):
    """A rule answers the prompt's last message. No reply is empty, and most are written in two halves."""

    def rule(word, *steps, end="the end"):
        return {"when": rf"{word}.*\n\[Your turn", "steps": [{"say": word}, *steps, {"say": end}]}

    wait = {"wait": str(gate)}
    request = {"tool": "Bash", "action": "go on", "reason": "asked"}
    return [
        rule("slow", wait),
        rule("relay", wait, end="@api @web over to you"),
        rule("daemon", {"tool": "Bash", "input": {"command": "sleep 3600 >/dev/null 2>&1 &"}}, wait),
        rule("job", {"tool": "Bash", "input": {"command": "sleep 0.3", "run_in_background": True}}),
        rule("lookup", {"tool": "mcp__room__history"}),
        rule("permit", {"tool": "mcp__room__request_run", "input": request}),
        {"steps": [{"say": "noted"}]},
    ]


def passages(rule):
    """The texts that a rule writes between its calls of tools. The last is its reply."""
    written = [[]]
    for step in rule["steps"]:
        if "tool" in step:
            written.append([])
        elif "say" in step:
            written[-1].append(step["say"])
    return ["\n\n".join(each) for each in written]


class People:
    def __init__(self, cluster, dice):
        self.acknowledged = []  # (room, text, receipt)
        self.retried = set()  # turns for which Retry was pressed, whether or not an answer came
        self.complaints = []  # answers that no fault excuses
        self._cluster, self._dice = cluster, dice
        self._client = cluster.client(cluster.api.headers["authorization"].removeprefix("Bearer "))
        self._client.timeout = 2  # so that a message is sent again while its first try is still under way
        self._numbers = itertools.count()
        self._resting = threading.Event()
        cluster.script(*script(cluster.gate("turn")))

    @contextlib.contextmanager
    def at_work(self):
        self._resting.clear()
        threads = [threading.Thread(target=job, daemon=True) for job in (self._work, self._pace_engines)]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self._resting.set()
            for thread in threads:
                thread.join()

    def _pace_engines(self):
        gate = self._cluster.gate("turn")
        gate.touch()
        while not self._resting.wait(0.05):
            gate.unlink()
            time.sleep(0.3)
            gate.touch()

    def _work(self):
        acts = {self._say: 14, self._chat: 1, self._task: 1, self._stop: 1, self._retry: 2, self._go: 2}
        while not self._resting.wait(self._dice.uniform(0.02, 0.3)):
            try:
                self._dice.choices(list(acts), acts.values())[0](self._dice.choice(list(ROOMS)))
            except Exception as error:
                self.complaints.append(repr(error))

    def _try(self, method, route, **request):
        """None if the coordinator gave no answer, or said that it cannot just now."""
        try:
            response = self._client.request(method, f"/api/{route}", **request)
        except httpx.TransportError:
            return None
        if response.is_success:
            return response.json()
        if response.status_code not in (409, 429, 503) and "cannot store the file" not in response.text:
            self.complaints.append(f"{method} {route}: {response.status_code} {response.text}")
        return None

    def _post(self, room, text, files=()):
        key = f"m{next(self._numbers)}"
        draft = {"text": f"{text} {key}", "key": key, "files": list(files)}
        while not (receipt := self._try("POST", f"rooms/{room}/messages", json=draft)):
            if self._resting.wait(0.1):
                return
        self.acknowledged.append((room, draft["text"], receipt))

    def _say(self, room):
        dice, file = self._dice, None
        if dice.random() < 0.1:
            file = self._try("POST", f"rooms/{room}/files?name=a.bin", content=dice.randbytes(600_000))
        self._post(
            room, f"@{dice.choice([*ROOMS[room], 'all'])} {dice.choice(WORDS)}", [file["id"]] if file else []
        )

    def _chat(self, _):
        self._post(f"chat.{self._dice.choice(PROJECTS)}", "slow")

    def _task(self, _):
        self._try("POST", f"projects/{self._dice.choice(PROJECTS)}/tasks", json={"title": "slow"})

    def _stop(self, room):
        self._try("POST", f"rooms/{room}/stop", json={"member": self._dice.choice([None, *ROOMS[room]])})

    def _retry(self, room):
        for turn in self._try("GET", f"rooms/{room}/turns?limit=20") or ():
            if turn["state"] == "failed" and turn["calls"] and not turn["retried"]:
                self.retried.add(turn["id"])
                self._try("POST", f"turns/{turn['id']}/retry")
                return

    def _go(self, room):
        for card in self._try("GET", f"rooms/{room}/cards?limit=5") or ():
            if card["state"] == "pending":
                self._try("POST", f"cards/{card['id']}/go")
