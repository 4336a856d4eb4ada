"""The promises, judged from the outside: the API's history against the engines' own witness file."""

import re
from collections import Counter
from typing import NamedTuple


class History(NamedTuple):
    acknowledged: list  # (room, text, receipt)
    retried: set
    replies: set  # every whole reply that the script can give
    messages: dict  # by room
    turns: list
    runs: list  # the witness file
    narration: tuple = ()  # text from before a call of a tool, which only an unfinished turn shows


def calls_of(turn):
    return {(turn["room"], turn["member"], call["seq"]) for call in turn["calls"]}


def calls_witnessed(run):
    """Read from the prompt's last line. A run that the engine began by itself answers none."""
    room = re.search(r"^Room: (.*)", run["brief"], re.MULTILINE)
    name = room[1] if room else f"{'chat' if 'direct chat' in run['brief'] else 'tasks'}.{run['handle']}"
    closing = "".join(re.findall(r"^\[Your turn.*", run["prompt"], re.MULTILINE))
    return {(name, run["handle"], int(seq)) for seq in re.findall(r"#(\d+)", closing)}


def lost(history):
    """An acknowledged message is there once, and each member that it called has a turn for it."""
    called = {call for turn in history.turns for call in calls_of(turn)}
    places = {}
    for room, messages in history.messages.items():
        if [message["seq"] for message in messages] != list(range(1, len(messages) + 1)):
            yield f"{room} has a gap in its message numbers"
        for message in messages:
            places.setdefault((room, message["text"]), []).append(message["seq"])
    for room, text, receipt in history.acknowledged:
        if (found := places.get((room, text), [])) != [receipt["seq"]]:
            yield f"{text!r} was acknowledged as {room} #{receipt['seq']}, and is at {found}"
        for handle in receipt["recipients"]:
            if (room, handle, receipt["seq"]) not in called:
                yield f"{room} #{receipt['seq']} called @{handle}, who has no turn for it"


def run_twice(history):
    """A call reaches an engine once, and once more for each Retry."""
    seen = Counter(call for run in history.runs for call in calls_witnessed(run))
    again = Counter(call for t in history.turns if t["id"] in history.retried for call in calls_of(t))
    for call, times in seen.items():
        if times > 1 + again[call]:
            yield f"the call {call} ran {times} times"
    for turn in history.turns:
        if turn["state"] == "done" and not calls_of(turn) <= seen.keys():
            yield f"turn {turn['id']} is done, and no engine saw it"


def doubled(history):
    """A finished turn has one whole reply. Any other has at most one, which is the beginning of one."""
    written = {}
    for messages in history.messages.values():
        for message in messages:
            if message["kind"] == "terminal":
                written.setdefault(message["turn"], []).append(message["text"])
    for turn in history.turns:
        texts = written.get(turn["id"], [])
        if turn["room"].startswith("tasks.") and texts:
            texts = [text.removesuffix("\n\nnoted") for text in texts]
        whole = texts and texts[0] in history.replies
        begun = not texts or any(
            reply.startswith(texts[0]) for reply in (*history.replies, *history.narration)
        )
        if len(texts) > 1 or not (whole if turn["state"] == "done" else begun):
            yield f"turn {turn['id']} is {turn['state']}, with the replies {texts}"
    if (own := sum(not turn["calls"] for turn in history.turns if turn["state"] == "done")) > (
        woken := sum(not calls_witnessed(run) for run in history.runs)
    ):
        yield f"{own} turns that nobody called are done, and the engines began {woken}"


def silent(history):
    told = {m["turn"] for messages in history.messages.values() for m in messages if m["kind"] == "system"}
    for turn in history.turns:
        if turn["state"] == "failed" and turn["id"] not in told:
            yield f"turn {turn['id']} failed, and the room was not told"


def unprompted(history):
    """A turn's prompt holds the messages that called it, unless its session was given them before."""
    given = {}
    for run in history.runs:
        numbers = {int(seq) for seq in re.findall(r"^\[#(\d+) ", run["prompt"], re.MULTILINE)}
        for room, handle, seq in calls_witnessed(run):
            given.setdefault((room, handle), set()).update(numbers)
            if seq not in given[room, handle]:
                yield f"@{handle} of {room} was to answer #{seq}, and was never given it"


def falsely_cut_off(history):
    """No fault keeps a runner silent for a minute."""
    for room, messages in history.messages.items():
        for message in messages:
            if message["kind"] == "system" and "is cut off" in message["text"]:
                yield f"{room} #{message['seq']} says: {message['text']}"


CHECKS = (lost, run_twice, doubled, silent, unprompted, falsely_cut_off)
