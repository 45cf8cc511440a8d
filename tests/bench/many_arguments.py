"""`many_arguments.py N` has a tool with N optional arguments, which takes 20 ms for each call."""

import json
import sys
import time
from typing import Any

KINDS: list[dict[str, Any]] = [
    {"type": "string"},
    {"type": "integer", "minimum": 0, "maximum": 99},
    {"type": "boolean"},
    {"type": "string", "enum": ["red", "green", "blue"]},
    {"type": "number"},
]
PROPERTIES = {f"value_{number}": KINDS[number % len(KINDS)] for number in range(int(sys.argv[1]))}
TOOL = {"name": "get_sum", "inputSchema": {"type": "object", "properties": PROPERTIES}}


def answer(method: str | None, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        info = {"name": "sums", "version": "1"}
        opening = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}
        return {"result": {**opening, "serverInfo": info}}
    if method in ("tools/list", "ping"):
        return {"result": {"tools": [TOOL]} if method == "tools/list" else {}}
    if method != "tools/call" or params["name"] != TOOL["name"]:
        return {"error": {"code": -32602 if method == "tools/call" else -32601, "message": "No"}}
    time.sleep(0.02)
    # Errors must cost no more than successes.
    is_refused = "" in params["arguments"].values()
    return {"result": {"content": [{"type": "text", "text": "3"}], "isError": is_refused}}


for line in sys.stdin:
    try:
        request = json.loads(line)
        reply = {"id": request["id"], **answer(request["method"], request.get("params", {}))}
    except (ValueError, KeyError):
        continue
    print(json.dumps({"jsonrpc": "2.0", **reply}), flush=True)
