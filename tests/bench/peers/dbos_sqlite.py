"""DBOS on SQLite: each conversation is a durable workflow, and each turn is one of its steps.

Usage: CONVERSATIONS TURNS. Prints the time of every turn of each conversation.
"""

import json
import sys
import tempfile
import time

from dbos import DBOS

conversations, turns = map(int, sys.argv[1:])
times = [[] for _ in range(conversations)]

with tempfile.TemporaryDirectory() as folder:
    DBOS(config={"name": "bench", "system_database_url": f"sqlite:///{folder}/dbos.db", "log_level": "ERROR"})

    @DBOS.step()
    def answer(conversation, text):
        times[conversation].append(time.time())
        return "@a over to you" if text.startswith("@b") else "@b over to you"

    @DBOS.workflow()
    def talk(conversation):
        text = "@a begin"
        for _ in range(turns):
            text = answer(conversation, text)

    DBOS.launch()
    for workflow in [DBOS.start_workflow(talk, number) for number in range(conversations)]:
        workflow.get_result()
    DBOS.destroy()
print(json.dumps(times))
