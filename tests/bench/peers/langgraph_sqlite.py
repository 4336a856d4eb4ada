"""LangGraph with its SQLite checkpointer: two nodes answer each other, after a history of messages.

Usage: messages|delta DURABILITY HISTORY TURNS. Prints the seconds of each turn; or with the durability async,
whose turns run ahead of their checkpoints, their mean until the last is written.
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


setup, durability = sys.argv[1:3]
history, turns = map(int, sys.argv[3:])
times = []
graph = StateGraph({"messages": MessagesState, "delta": DeltaState}[setup])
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
    graph.compile(checkpointer=saver).invoke({"messages": past}, config, durability=durability)
    mean = (time.perf_counter() - times[0]) / len(times)
each = [later - earlier for earlier, later in pairwise(times[2:])]
print(json.dumps([mean] if durability == "async" else each))
