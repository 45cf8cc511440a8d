"""`many_tools.py N` is a server with N tools, no two of whose schemas are alike."""

import json
import sys
from typing import Any

CACHE = {"ttlMs": 0, "cacheScope": "public"}


def tool(number: int) -> dict[str, Any]:
    def holding(kind: str) -> dict[str, Any]:
        key = f"field_{number}"
        return {"type": "object", "properties": {key: {"type": kind}}, "required": [key]}

    schemas = {"inputSchema": holding("string"), "outputSchema": holding("integer")}
    return {"name": f"get_{number}", "description": f"Returns field {number}.", **schemas}


def answer(method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "server/discover":
        return {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}, **CACHE}
    if method == "tools/list":
        return {"tools": [tool(number) for number in range(int(sys.argv[1]))], **CACHE}
    value = {key: len(text) for key, text in params["arguments"].items()}
    return {"content": [{"type": "text", "text": json.dumps(value)}], "structuredContent": value}


for line in sys.stdin:
    request = json.loads(line)
    result = {"resultType": "complete", **answer(request["method"], request["params"])}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
