"""LangGraph with its SQLite checkpointer: two nodes answer each other, after a history of messages.

Usage: default|delta HISTORY TURNS. Prints the seconds of each turn.
"""

import json
import sys
import tempfile
import time
from itertools import pairwise
from typing import Annotated, TypedDict

from langchain_core.messages import AIMessage, HumanMessage
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, MessagesState, StateGraph


def extend(messages, writes):
    return messages + [message for write in writes for message in write]


class DeltaState(TypedDict):
    messages: Annotated[list, DeltaChannel(extend)]


setup, history, turns = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
times = []
graph = StateGraph({"default": MessagesState, "delta": DeltaState}[setup])
for me, other in ("ab", "ba"):

    def answer(state, other=other):
        times.append(time.perf_counter())
        return {"messages": [AIMessage(f"@{other} over to you")]}

    graph.add_node(me, answer)
    graph.add_conditional_edges(me, lambda state, other=other: END if len(times) > turns else other)
graph.add_edge(START, "a")

with tempfile.TemporaryDirectory() as folder, SqliteSaver.from_conn_string(f"{folder}/graph.db") as saver:
    past = [HumanMessage(f"an earlier message, number {number}") for number in range(history)]
    config = {"configurable": {"thread_id": "room"}, "recursion_limit": 2 * turns + 10}
    # A turn is on disk before the next begins, as it is in Otagh.
    graph.compile(checkpointer=saver).invoke({"messages": past}, config, durability="sync")
print(json.dumps([later - earlier for earlier, later in pairwise(times[2:])]))
