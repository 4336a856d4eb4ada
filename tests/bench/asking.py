"""What the `ask` tool costs."""

import time
from itertools import pairwise

from tests.bench.harness import ROUNDS, Product, interleaved, p50, show, show_times

TURNS = 40  # in one round


def ask(folder):
    """from one answer's commit to the next while a terminal asks again and again, beside a plain turn"""
    with Product(folder) as product:
        question = {"tool": "mcp__room__ask", "input": {"member": "b", "question": "and now?"}}
        product.script(
            {"handle": "a", "when": "question", "steps": [question] * TURNS},
            {"handle": "b", "when": "Asked by", "steps": [{"say": "the same"}]},
            {"handle": "a", "steps": [{"say": "@b over to you"}]},
            {"handle": "b", "steps": [{"say": "@a over to you"}]},
        )
        product.pair("asking")
        product.pair("plain", turns=TURNS)

        def asks():
            seq = product.say("@a question b", "asking")["seq"]
            time.sleep(0.5)  # polling now would take a core from what is measured
            product.settle("asking")
            said = product.get("rooms/asking/messages", after=seq, limit=1000)
            times = [message["at"] for message in said if message["author"] == "b"]
            assert len(times) == TURNS
            return [later - earlier for earlier, later in pairwise(times[5:])]

        samples = interleaved(ROUNDS, ask=asks, turn=lambda: product.rally("plain"))
    show_times("a plain turn", samples["turn"])
    show_times("a question, the answering turn, and the answer's return", samples["ask"])
    show("an ask adds", f"{(p50(samples['ask']) - p50(samples['turn'])) * 1000:.2f} ms")
