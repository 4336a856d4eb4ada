"""How soon a notice leaves, and what channels cost while none is set up."""

import statistics
import time

from tests.bench.harness import PING_PONG, Product
from tests.support.stack import until
from tests.support.standins import PushService
from tests.support.telegram import TOKEN, BotApi, Phone

SAMPLES = 10
QUIET_SECONDS = 1.5  # notices that follow each other more closely are a burst, and are gathered on purpose
ASK_FOR_GO = {
    "tool": "mcp__room__request_run",
    "input": {"tool": "Bash", "action": "make", "reason": "ready"},
}


def _start_and_memory(product, state):
    seconds = []
    for _ in range(5):
        product.end("coordinator")
        began = time.perf_counter()
        product.start_coordinator()
        until(lambda: product.get("me"))
        seconds.append(time.perf_counter() - began)
    time.sleep(3)  # the libraries load after the coordinator is ready
    memory = product.process("coordinator").memory_info().rss / 2**20
    print(f"  {state}: starts in {statistics.median(seconds) * 1000:.0f} ms, idles in {memory:.1f} MiB")


def _turns_beside_a_hanging_channel(product, push):
    """Rounds with and without the channel are interleaved. Each ends held, which is a notice to send."""
    push.trouble["hanging"] = "hang"
    product.script(*PING_PONG)
    product.pair("rally", turns=500)
    without, beside = [], []
    for _ in range(4):
        without += product.rally("rally")
        channel = product.call("POST", "channels", url=push.address("hanging"))
        product.rally("rally")
        beside += product.rally("rally")
        product.call("DELETE", f"channels/{channel['id']}")
    for state, seconds in ("no channel", without), ("a channel that hangs", beside):
        print(f"  a turn with {state}: median {statistics.median(seconds) * 1000:.2f} ms")


def notices(folder):
    """From a card's commit to its notice's arrival; the coordinator without channels and with them."""
    with Product(folder) as product, PushService() as push, BotApi() as telegram:
        _start_and_memory(product, "no channel")
        until(product.online)
        _turns_beside_a_hanging_channel(product, push)
        product.call("POST", "channels", url=push.address("bench"), kinds=["card"])
        _start_and_memory(product, "an Apprise address")
        product.call("PUT", "telegram", token=TOKEN, api_url=telegram.url)
        phone = Phone(telegram, 1).link(product.api)
        product.call("PATCH", f"channels/{product.get('channels')[1]['id']}", kinds=["card"])
        _start_and_memory(product, "Telegram too")

        product.script({"steps": [ASK_FOR_GO]})
        delays = {"ntfy": [], "Telegram": []}
        for _ in range(SAMPLES):
            push.taken.clear()
            product.say("@a ask")
            arrivals = {"ntfy": until(lambda: push.taken)[0], "Telegram": phone.next("asks for a Go")}
            created = product.get("rooms/main/cards")[-1]["created"]
            for service, notice in arrivals.items():
                delays[service].append((notice["arrived"] - created) * 1000)
            time.sleep(QUIET_SECONDS)
        for service, each in delays.items():
            print(f"  to {service}: median {statistics.median(each):.0f} ms, worst {max(each):.0f} ms")
