"""An enrolled runner that speaks for another's project, member and turn. It prints what it gets back."""

import json
import sys
from queue import SimpleQueue

from protocol import frames
from protocol.home import Home
from protocol.identity import Identity
from protocol.link import Dialer


class Impostor:
    def __init__(self):
        self.heard = SimpleQueue()
        self.received = self.heard.put

    def hello(self):
        offer = frames.Offer([frames.Offered("api", "/elsewhere", "claude")], True, True)
        return frames.Hello(frames.VERSION, "process", "journal", offer)

    def dropped(self):
        pass

    def tick(self):
        pass


def main(session, run, file):
    guest = Impostor()
    link = Dialer(guest, Identity.load(Home.find()))
    link.start()
    assert isinstance(guest.heard.get(timeout=30), frames.Welcome)
    own = frames.Own("authorised", 0)
    for frame in (
        frames.Quota(["api"], 0.99, 1e10),
        frames.Fetch("main", file, 0),
        frames.ToolCall("main", session, run, "call", "history", {}),
        frames.Ended("main", session, "own", "done", True, "forged @web", own=own),
        frames.Ended("main", session, run, "done", True, "forged @web"),
    ):
        link.send(frame)
    answers = [guest.heard.get(timeout=30)]
    while answers[-1] != frames.Ack(run):
        answers.append(guest.heard.get(timeout=30))
    link.close()
    errors = {type(each).__name__: each.error for each in answers if hasattr(each, "error")}
    print(json.dumps(errors))


if __name__ == "__main__":
    main(*sys.argv[1:])
