"""Stdio clients with one fault or oddity each. Usage: faulty_clients.py NAME SERVER..."""

import json
import os
import subprocess
import sys
import time

from scripted import META, Client, RpcError, main

HELLO = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "lister", "version": "1"},
}


class Healthy(Client):
    pass


class Legacy(Client):
    modern = False


class ModernOnly(Client):
    def connect(self):
        self.ask("server/discover", {})


class NewestLegacyOnly(Legacy):
    def accept(self, version):
        if version != "2025-11-25":
            sys.exit(f"unsupported protocol version {version}")


class ProbesApart(Client):
    """Probes in a process of its own, which it kills."""

    def run(self):
        self.start()
        self.connect()
        self.server.kill()
        super().run()


class KillsItsServer(Client):
    def run(self):
        self.start()
        self.list_tools()
        self.server.kill()


class PassesOnNoVariables(Client):
    def start(self):
        pipe = subprocess.PIPE
        self.server = subprocess.Popen(sys.argv[2:], stdin=pipe, stdout=pipe, env={}, cwd="/")


class WantsQuit(Client):
    def run(self):
        super().run()
        sys.exit(sys.stdin.read() != "hello\nquit\n")


class DoesNothing(Client):
    def run(self):
        pass


class SendsNothing(Client):
    def run(self):
        self.start()
        self.server.communicate()


class NeverLists(Client):
    def list_tools(self):
        return []


class ObjectRootsOnly(Client):
    def list_tools(self):
        return [t for t in super().list_tools() if t["outputSchema"]["properties"]]


class HangsAfterListing(Client):
    def run(self):
        super().run()
        time.sleep(60)


class StopsReading(Client):
    def list_tools(self):
        self.server.stdout.close()
        self.send({"id": 9, "method": "tools/list", "params": {"_meta": self.meta()}})
        return []


class Writes(Client):
    """Writes the bytes whose hex digits are in WRITES before it starts work."""

    def connect(self):
        self.server.stdin.write(bytes.fromhex(os.environ["WRITES"]))
        super().connect()


class NoNewline(Client):
    def send(self, message):
        self.server.stdin.write(json.dumps({"jsonrpc": "2.0"} | message).encode())
        self.server.stdin.flush()


class NoMeta(Client):
    def connect(self):
        self.modern = False


class ForgetsMeta(Client):
    def connect(self):
        super().connect()
        self.modern = False


class NoCapabilities(Client):
    def meta(self):
        return {META + "protocolVersion": "2026-07-28"}


class FutureOnly(ModernOnly):
    def meta(self):
        return super().meta() | {META + "protocolVersion": "2099-01-01"}


class NullCursor(Legacy):
    def list_tools(self):
        return self.ask("tools/list", {"cursor": None})["tools"]


class InventsCursor(Client):
    def list_tools(self):
        return self.ask("tools/list", {"cursor": "0"})["tools"]


class SkipsInitialized(Legacy):
    def confirm(self):
        pass


class ConfirmsLate(SkipsInitialized):
    def list_tools(self):
        tools = super().list_tools()
        Legacy.confirm(self)
        return tools


class ConfirmsFirst(Legacy):
    def connect(self):
        self.confirm()
        super().connect()


class ConfirmsWithId(Legacy):
    def confirm(self):
        self.send({"id": 7, "method": "notifications/initialized"})


class InitializesTwice(Legacy):
    def connect(self):
        super().connect()
        super().connect()


class SendsTogether(Client):
    def send_together(self, *messages):
        lines = "".join(json.dumps({"jsonrpc": "2.0"} | message) + "\n" for message in messages)
        self.server.stdin.write(lines.encode())


class DoesNotWait(SendsTogether):
    modern = False

    def connect(self):
        hello = {"id": 0, "method": "initialize", "params": HELLO}
        self.send_together(hello, {"method": "notifications/initialized"})


class SharesAnId(SendsTogether):
    def connect(self):
        self.send_together({"id": 1, "method": "server/discover", "params": {"_meta": self.meta()}})


class AlwaysIdOne(Client):
    def ask(self, method, params):
        self.last_id = 0
        return super().ask(method, params)


class LegacyAlwaysIdOne(AlwaysIdOne):
    modern = False


class AnswersNotifications(Client):
    def read(self):
        message = super().read()
        if "id" not in message:
            self.send({"id": None, "error": {"code": -32601, "message": "Method not found"}})
        return message


class TakesAnyLineForTheReply(Client):
    def connect(self):
        pass

    def list_tools(self):
        self.send({"id": 1, "method": "tools/list", "params": {"_meta": self.meta()}})
        return self.read().get("result", {}).get("tools", [])


class DecodesEachChunk(Client):
    def read(self):
        text = ""
        while not text.endswith("\n"):
            text += os.read(self.server.stdout.fileno(), 1 << 16).decode(errors="replace")
        return json.loads(text)


class ShortLinesOnly(Client):
    def read(self):
        return json.loads(self.server.stdout.readline(1 << 16))


class LeavesStderrUnread(Client):
    stderr = subprocess.PIPE


class FirstPageOnly(Client):
    def list_tools(self):
        return self.ask("tools/list", {})["tools"]


class StopsAtEmptyCursor(Client):
    def list_tools(self):
        page = self.ask("tools/list", {})
        while page.get("nextCursor"):
            page = self.ask("tools/list", {"cursor": page["nextCursor"]})
        return page["tools"]


class DropsEmptyCursor(Client):
    def list_tools(self):
        cursor = self.ask("tools/list", {}).get("nextCursor")
        if cursor is not None:
            self.ask("tools/list", {"cursor": cursor} if cursor else {})
        return []


class ObjectSchemasOnly(Client):
    def list_tools(self):
        tools = super().list_tools()
        print([p.get("type") for t in tools for p in t["inputSchema"]["properties"].values()])
        return tools


class Calls(Client):
    """Calls a tool, and copes with whatever comes of it."""

    def call(self, **more):
        return self.ask("tools/call", {"name": "get_note", "arguments": {"topic": "x"}} | more)

    def retry(self, state):
        return self.call(requestState=state)

    def show(self, result):
        if result.get("isError"):
            sys.exit("the tool failed")
        print(result["structuredContent"])

    def list_tools(self):
        tools, result = super().list_tools(), self.call()
        if result.get("resultType") == "input_required":
            result = self.retry(result["requestState"])
        self.show(result)
        return tools


class WantsStructuredContent(Calls):
    def show(self, result):
        print(result["structuredContent"])


class NeverRetries(Calls):
    def retry(self, state):
        sys.exit("the server wants more input")


class TakesAnyResultAsComplete(Calls):
    def retry(self, state):
        return {"requestState": state}


class RewritesState(Calls):
    def retry(self, state):
        return super().retry(json.dumps(json.loads(state)))


class RetriesUnderTheSameId(Calls):
    def retry(self, state):
        self.last_id -= 1
        return super().retry(state)


class IgnoresRequests(Client):
    def read(self):
        while "method" in (message := super().read()):
            pass
        return message


class MatchesByIdAlone(Legacy):
    def list_tools(self):
        self.send({"id": 9, "method": "tools/list"})
        while (message := self.read()).get("id") != 9:
            pass
        return message["result"]["tools"]


class RefusesPing(Client):
    def send(self, message):
        if "result" in message:
            message = {"id": message["id"], "error": {"code": -32601, "message": "Unknown"}}
        super().send(message)


class OnlyClosesStdin(Client):
    def run(self):
        self.start()
        self.list_tools()
        self.server.stdin.close()
        if "PID_FILE" in os.environ:
            with open(os.environ["PID_FILE"], "w") as file:
                file.write(str(self.server.pid))


class WaitsForItsServer(OnlyClosesStdin):
    def run(self):
        super().run()
        self.server.wait()


class AcceptsAnyVersion(Legacy):
    def accept(self, version):
        pass


class WaitsAfterFailure(Client):
    def run(self):
        try:
            super().run()
        except (RpcError, SystemExit):
            time.sleep(60)


class GivesUp(Client):
    def read(self):
        sys.exit("no answer")


class Floods(Client):
    def connect(self):
        for _ in range(20_001):
            self.send({"method": "notifications/acme/tick"})


if __name__ == "__main__":
    main(globals())
