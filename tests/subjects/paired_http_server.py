"""An HTTP server for a client to meet. Usage: paired_http_server.py PORT HABIT..."""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

port, *habits = sys.argv[1:]
TOOL = {"inputSchema": {"type": "object"}} | ({} if "nameless-tool" in habits else {"name": "t"})
RESULTS = {
    "initialize": {
        "protocolVersion": "2025-11-25",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "s", "version": "1"},
    },
    "tools/list": {"tools": [TOOL]},
}


class Handler(BaseHTTPRequestHandler):
    def answer(self, status, body="", kind="text/plain"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        if "sessions" in habits:
            self.send_header("Mcp-Session-Id", "one")
        self.end_headers()
        self.wfile.write(body.encode())

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        method = message["method"]
        if "needs-a-key" in habits and self.headers["Authorization"] != "Bearer synthetic":
            return self.answer(401)
        if "id" not in message:
            return self.answer(202)
        if method not in RESULTS:
            return self.answer(400, "No session")
        if method == "tools/list" and "dies" in habits:
            print("OSError: disk on fire", file=sys.stderr, flush=True)
            os._exit(1)
        if method == "tools/list" and "breaks" in habits:
            return self.answer(500, "database is locked")
        reply = json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": RESULTS[method]})
        if "streams" in habits:
            return self.answer(
                200, f"id: 1\r\ndata:\r\n\r\ndata: {reply}\r\n\r\n", "text/event-stream"
            )
        return self.answer(200, reply, "application/json")

    def log_message(self, *_):
        pass


if "never-listens" in habits:
    sys.exit("OSError: no port for me")
HTTPServer(("127.0.0.1", int(port)), Handler).serve_forever()
