"""The least that a tester can do: start a server, probe, list its tools, wait for its exit."""

import json
import subprocess
import sys

INFO = {"name": "floor", "version": "1"}
META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
    "io.modelcontextprotocol/clientInfo": INFO,
}

server = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def send(**message: object) -> None:
    assert server.stdin
    server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
    server.stdin.flush()


def ask(number: int, method: str, **params: object) -> dict[str, dict[str, list[object]]]:
    assert server.stdout
    send(id=number, method=method, params=params)
    return dict(json.loads(server.stdout.readline()))


if "result" in ask(1, "server/discover", _meta=META):
    listed = ask(2, "tools/list", _meta=META)
else:
    ask(2, "initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=INFO)
    send(method="notifications/initialized")
    listed = ask(3, "tools/list")
assert server.stdin
server.stdin.close()
print(len(listed["result"]["tools"]), "tools")
sys.exit(server.wait())
