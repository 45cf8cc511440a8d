"""The least that a tester can do: start a server, probe, list, make the given calls, and wait.

`floor.py [TOOL=JSON...] -- COMMAND...`
"""

import json
import subprocess
import sys

INFO = {"name": "floor", "version": "1"}
META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
    "io.modelcontextprotocol/clientInfo": INFO,
}

split = sys.argv.index("--")
calls = [word.split("=", 1) for word in sys.argv[1:split]]
server = subprocess.Popen(sys.argv[split + 1 :], stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def send(**message: object) -> None:
    assert server.stdin
    server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
    server.stdin.flush()


def ask(number: int, method: str, **params: object) -> dict[str, dict[str, list[object]]]:
    assert server.stdout
    send(id=number, method=method, params=params)
    return dict(json.loads(server.stdout.readline()))


meta = {"_meta": META}
if "result" not in ask(1, "server/discover", **meta):
    meta = {}
    ask(2, "initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=INFO)
    send(method="notifications/initialized")
listed = ask(3, "tools/list", **meta)
for number, (name, arguments) in enumerate(calls, start=4):
    called = ask(number, "tools/call", name=name, arguments=json.loads(arguments), **meta)
    assert not called["result"].get("isError"), called
assert server.stdin
server.stdin.close()
print(len(listed["result"]["tools"]), "tools")
sys.exit(server.wait())
