"""A small agent that speaks the Agent Client Protocol, and notes all that it is sent.

    fake_agent.py FILE

FILE holds {"results": {method: result or {"error": …}}, "steps": […]}, and is read at each request. A prompt
goes through the steps: an update to send, a request to make, "raw" text, or "hold" until that many cancels.
"""

import json
import sys
from pathlib import Path

FILE = Path(sys.argv[1])
USUAL = {
    "initialize": {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}},
    "session/new": {"sessionId": "theirs"},
    "session/prompt": {"stopReason": "end_turn"},
}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def receive():
    line = sys.stdin.readline() or sys.exit()
    with FILE.with_suffix(".log").open("a") as log:
        log.write(line)
    return json.loads(line)


def perform(step):
    if "sessionUpdate" in step:
        send(method="session/update", params={"sessionId": "theirs", "update": step})
    elif "method" in step:
        send(id="asked", **step)
        receive()
    elif "raw" in step:
        print(step["raw"], flush=True)
    for _ in range(step.get("hold", 0)):
        receive()


while request := receive():
    told = json.loads(FILE.read_text())
    for step in told["steps"] if request["method"] in ("session/prompt", "session/load") else ():
        perform(step)
    result = (USUAL | told["results"]).get(request["method"], {})
    if "id" in request and result is not None:
        send(id=request["id"], **(result if "error" in result else {"result": result}))
