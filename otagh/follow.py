"""`otagh say --wait`: following one message's chain until it comes to rest."""

import os
import time
from dataclasses import dataclass

from otagh.client import Client, path
from otagh.output import Row, indented, show, warn

RUNNER_RETURN_SECONDS = 5  # seconds that a runner has to find a coordinator that has restarted


@dataclass
class _Speech:
    """A reply or a system line. Terminals may write at once, but are printed one after another."""

    heading: str | None
    text: str = ""
    finished: bool = False
    printed: str | None = None
    passage: int = 0


class Follower:
    def __init__(self, chain: str, quiet: bool) -> None:
        self.turns: dict[str, Row] = {}
        self.messages: list[Row] = []
        self._chains = {chain}
        self._at_rest = False
        self._quiet = quiet
        self._speeches: dict[str, _Speech] = {}  # those not yet printed in full, in order
        self._notes: dict[str, str] = {}
        self._broken = False  # whether a note has ended the line of the reply in hand

    def follow(self, client: Client, room: str, cursor: str) -> None:
        missed: list[Row] = []
        lost = -float(RUNNER_RETURN_SECONDS)
        for name, content in client.events(room, cursor):
            if name == "lost":
                lost = time.monotonic()
                continue
            if name == "update" and content.get("partial"):
                missed += content["messages"]
            elif name == "update":
                self._update({**content, "messages": missed + content["messages"]})
                missed = []
            elif name == "progress" and content["turn"] in self.turns:
                self._progress(content)
            if not self._quiet:
                self._print()
            if self._at_rest and not self._moves_by(client, lost + RUNNER_RETURN_SECONDS):
                break
        for speech in self._speeches.values():
            speech.finished = True
        if not self._quiet:
            self._print()

    def _update(self, update: Row) -> None:
        for turn in update["turns"]:
            if turn["id"] in self.turns or any(call["chain"] in self._chains for call in turn["calls"]):
                self.turns[turn["id"]] = turn
                self._chains.add(turn["chain"])  # a merged turn may answer in another person's chain
        self._at_rest = bool(self.turns) and self._chains.isdisjoint(update.get("working_chains", ()))
        self._place(update["messages"])
        for turn in self.turns.values():
            if turn["id"] in self._speeches and turn["state"] != "running":
                self._speeches[turn["id"]].finished = True
            if (
                turn["state"] == "queued"
                and turn["story"]
                and turn["rule"] not in ("concurrency-cap", "continue")
            ) or turn["rule"] == "ask":
                self._note(turn, turn["reason"])
            elif turn["state"] in ("interrupted", "cancelled") and turn["rule"] != "calls-merge":
                self._note(turn, f"{turn['state']}: {turn['reason']}")
            elif turn["rule"] == "question":
                self._note(turn, f"{turn['reason']}: use `otagh answer`, or `otagh go` and `otagh no`")
            elif turn["state"] == "done" and turn["changes"] and turn["changes"]["files"]:
                counts = "files changed: {files}, +{added} -{removed}".format_map(turn["changes"])
                self._note(turn, f"{counts}; read them with `otagh diff {turn['id']}`")
            elif turn["state"] == "done" and not turn["reply"]:
                self._note(turn, "passed")

    def _place(self, messages: list[Row]) -> None:
        for message in messages:
            if message["kind"] == "terminal" and message["turn"] in self.turns:
                speech = self._speech(message["turn"])
                speech.text, speech.finished = message["text"], True
            elif message["kind"] == "terminal" and not message["turn"] and message["chain"] in self._chains:
                question = _Speech(f"@{message['author']} asks", message["text"], finished=True)
                self._speeches[f"#{message['seq']}"] = question
            elif message["kind"] == "system" and (
                message["chain"] in self._chains or message["turn"] in self.turns
            ):
                self._speeches[f"#{message['seq']}"] = _Speech(None, message["text"], finished=True)
            else:
                continue
            self.messages.append(message)

    def _progress(self, progress: Row) -> None:
        turn = self.turns[progress["turn"]]
        if progress["notice"]:
            self._note(turn, progress["notice"])
        if progress["text"] and turn["state"] == "running":
            speech = self._speech(turn["id"])
            kept = progress["offset"] if progress["passage"] == speech.passage else 0
            speech.text, speech.passage = speech.text[:kept] + progress["text"], progress["passage"]

    def _speech(self, id: str) -> _Speech:
        turn = self.turns[id]
        return self._speeches.setdefault(id, _Speech(f"@{turn['member']} ({turn['mode']})"))

    def _note(self, turn: Row, text: str) -> None:
        if self._notes.get(turn["id"]) != text:
            self._notes[turn["id"]] = text
            # Where both streams go to one place, the note would land in the middle of a reply's line.
            writing = any(speech.printed is not None for speech in self._speeches.values())
            if writing and not self._broken and os.path.sameopenfile(1, 2):
                self._broken = True
                show()
            warn(f"@{turn['member']}: {text}")

    def _print(self) -> None:
        for id, speech in list(self._speeches.items()):
            text = speech.text.strip("\n")
            if speech.heading and (speech.printed is None or not text.startswith(speech.printed)):
                show(
                    speech.heading if speech.printed is None else f"\n{speech.heading}",
                    end="\n    ",
                    bold=True,
                )
                speech.printed, self._broken = "", False
            more = indented(text[len(speech.printed or "") :])
            if more or not self._broken:
                show("    " * self._broken + more, end="\n" * speech.finished)
            self._broken = self._broken and not more and not speech.finished
            speech.printed = text
            if not speech.finished:
                return
            del self._speeches[id]

    def _moves_by(self, client: Client, deadline: float) -> bool:
        """Whether a turn that is stuck gets going before then."""
        stuck = [turn for turn in self.turns.values() if turn["state"] in ("queued", "running")]
        while stuck and time.monotonic() < deadline:
            if any(client.get(path("turns", turn["id"]))["story"] != turn["story"] for turn in stuck):
                return True
            time.sleep(0.1)
        return False
