"""An MCP server whose one tool says what it was given."""

import json
import os
import sys

for line in sys.stdin:
    request = json.loads(line)
    match request["method"]:
        case "initialize":
            result = {"protocolVersion": request["params"]["protocolVersion"], "capabilities": {"tools": {}}}
            result["serverInfo"] = {"name": "room", "version": "1"}
        case "tools/list":
            result = {"tools": [{"name": "history", "inputSchema": {"type": "object"}}]}
        case "tools/call":
            text = f"{request['params']['arguments']['query']} for {os.environ['CREDENTIAL'][:4]}"
            result = {"content": [{"type": "text", "text": text}]}
        case _:
            result = {}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
