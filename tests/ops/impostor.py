"""An enrolled runner that speaks for another's project, member and turn. It prints what it gets back."""

import asyncio
import json
import sys

from protocol import frames
from protocol.dialer import Dialer
from protocol.home import Home
from protocol.identity import Identity


class Impostor:
    def __init__(self):
        self.heard = asyncio.Queue()
        self.received = self.heard.put_nowait

    def hello(self):
        offer = frames.Offer([frames.Offered("api", "/elsewhere", "claude")], True, True)
        return frames.Hello(frames.VERSION, "process", "journal", offer)

    def dropped(self):
        pass

    def tick(self):
        pass


async def main(session, run, file):
    guest = Impostor()
    link = Dialer(guest, Identity.load(Home.find()))
    assert isinstance(await asyncio.wait_for(guest.heard.get(), 30), frames.Welcome)
    own = frames.Own("authorised", 0)
    for frame in (
        frames.Quota(["api"], 0.99, 1e10),
        frames.Fetch("main", file, 0),
        frames.ToolCall("main", session, run, "call", "history", {}),
        frames.Ended("main", session, "own", "done", True, "forged @web", own=own),
        frames.Ended("main", session, run, "done", True, "forged @web"),
    ):
        link.send(frame)
    answers = [await asyncio.wait_for(guest.heard.get(), 30)]
    while answers[-1] != frames.Ack(run):
        answers.append(await asyncio.wait_for(guest.heard.get(), 30))
    await link.close()
    errors = {type(each).__name__: each.error for each in answers if hasattr(each, "error")}
    print(json.dumps(errors))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
