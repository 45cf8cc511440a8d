"""usage: calling_client.py SERVER TOOL...

Calls each tool, or lists them for LIST, and exits 1 after an error. SERVER is a program or a URL.
"""

import json
import os
import subprocess
import sys
import urllib.request
from typing import Any

SERVER, *TOOLS = sys.argv[1:]
ARGUMENTS = json.loads(os.environ.get("ARGUMENTS", "{}"))
HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
process = None if "://" in SERVER else subprocess.Popen([SERVER], stdin=-1, stdout=-1, text=True)


def send(method: str, params: Any, **identity: int) -> Any:
    line = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **identity})
    if process and process.stdout:
        print(line, file=process.stdin, flush=True)
        messages = (json.loads(line) for line in process.stdout)
        return identity and next(message for message in messages if "method" not in message)
    with urllib.request.urlopen(urllib.request.Request(SERVER, line.encode(), HEADERS)) as reply:
        HEADERS["MCP-Protocol-Version"] = "2025-11-25"
        if session := reply.headers["Mcp-Session-Id"]:
            HEADERS["Mcp-Session-Id"] = session
        return identity and json.load(reply)


info = {"name": "caller", "version": "1"}
send("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info}, id=0)
send("notifications/initialized", {})
replies = [
    send("tools/list", {}, id=number)
    if tool == "LIST"
    else send("tools/call", {"name": tool, "arguments": ARGUMENTS}, id=number)
    for number, tool in enumerate(TOOLS, 1)
]
print(replies)
sys.exit(any("error" in reply for reply in replies))
