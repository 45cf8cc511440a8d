"""The scripted server behind Streamable HTTP, made to be bent one method at a time."""

import json
import socketserver
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler

from scripted import META, Server, obj, tool


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def respond(self, status, body=b"", kind="application/json", **headers):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        with self.server.subject.turn:
            self.server.subject.post(self, body)

    def do_GET(self):
        self.server.subject.get(self)

    def do_OPTIONS(self):
        self.server.subject.options(self)

    def do_DELETE(self):
        self.server.subject.delete(self)


def event(message, name="message"):
    return f"event: {name}\r\ndata: {json.dumps(message)}\r\n\r\n".encode()


class Http(Server):
    """Listens on the port or the socket path in its first argument."""

    sse = False
    session = "session-"
    opened = 0
    sessions = frozenset()

    def send(self, message):
        self.replies.append(message)

    def refuse(self, http, message):
        """The status that turns a request away, if any."""
        if http.path != "/mcp":
            return 404
        if "Origin" in http.headers:
            return 403
        method, params = message.get("method"), message.get("params", {})
        version = params.get("_meta", {}).get(META + "protocolVersion")
        if version:
            sent = [
                http.headers[name] for name in ("MCP-Protocol-Version", "Mcp-Method", "Mcp-Name")
            ]
            return None if sent == [version, method, params.get("name", params.get("uri"))] else 400
        if method == "initialize" or not self.initialized:
            return None
        if not http.headers["Mcp-Session-Id"] or not http.headers["MCP-Protocol-Version"]:
            return 400
        return None if http.headers["Mcp-Session-Id"] in self.sessions else 404

    def open_session(self):
        self.opened += 1
        self.sessions |= {f"{self.session}{self.opened}"}
        return {"Mcp_Session_Id": f"{self.session}{self.opened}"}

    def post(self, http, body):
        message = json.loads(body) if body.startswith(b"{") else {}
        if status := self.refuse(http, message):
            return http.respond(status, b"refused", "text/plain")
        self.replies = []
        self.receive(body)
        if not self.replies:
            return http.respond(202)
        self.reply(http, self.open_session() if message.get("method") == "initialize" else {})

    def status(self, reply):
        if "error" not in reply:
            return 200
        return 404 if self.modern and reply["error"]["code"] == -32601 else 400

    def reply(self, http, headers):
        last = self.replies[-1]
        if self.sse and not (self.modern and "error" in last):
            body = b": hello\n\nid: 0\ndata:\n\n" + b"".join(map(event, self.replies))
            return http.respond(200, body, "text/event-stream", **headers)
        http.respond(self.status(last), last, **headers)

    def get(self, http):
        http.respond(405)

    def options(self, http):
        http.respond(405)

    def delete(self, http):
        self.sessions -= {http.headers["Mcp-Session-Id"]}
        http.respond(200)

    def run(self):
        self.turn = threading.Lock()
        where = sys.argv[1]
        if where.isdigit():
            server = socketserver.ThreadingTCPServer(("127.0.0.1", int(where)), Handler)
        else:
            server = socketserver.ThreadingUnixStreamServer(where, Handler)
        server.subject, server.daemon_threads = self, True
        server.serve_forever(0.01)


class Overlapping(Http):
    """Has one tool, whose calls overlap. Its answers name the topic, and are never twice the same."""

    def __init__(self):
        self.in_flight = {}

    def tools(self):
        return [tool("get_alerts", obj(topic={"type": "string"}))]

    def alerts(self, arguments):
        return {"content": [{"type": "text", "text": f"{arguments['topic']} at {time.time()}"}]}

    def key(self, http, message):
        return http.headers["Mcp-Session-Id"], message["id"]

    def work(self, http, message):
        """The call that is filed under this one's key once other requests have had their turn."""
        self.in_flight[self.key(http, message)] = message
        self.turn.release()
        time.sleep(0.03)
        self.turn.acquire()
        return self.in_flight[self.key(http, message)]

    def post(self, http, body):
        if b"tools/call" not in body:
            return super().post(http, body)
        if message := self.work(http, json.loads(body)):
            return super().post(http, json.dumps(message).encode())
        http.respond(500)


def guard_by(host="127.0.0.1:", kind="application/json"):
    """A `refuse` that pays no heed to Origin."""

    def refuse(self, http, message):
        del http.headers["Origin"]
        if not http.headers["Host"].startswith(host):
            return 403
        if not http.headers["Content-Type"].startswith(kind):
            return 415
        return Http.refuse(self, http, message)

    return refuse
