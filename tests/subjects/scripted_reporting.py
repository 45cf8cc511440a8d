"""The scripted server, with progress and log notifications around each call to `get_alerts`."""

from scripted import META, Server


class Reporting(Server):
    steps = (1,)
    is_late = False

    def __init__(self):
        self.capabilities = {"tools": {}, "logging": {}}

    def token(self, given):
        return given

    def level(self, asked):
        return None

    def notify(self, name, **params):
        self.send({"jsonrpc": "2.0", "method": f"notifications/{name}", "params": params})

    def request(self, message):
        if message["params"].get("name") != "get_alerts":
            return super().request(message)
        meta = message["params"]["_meta"]
        if self.is_late:
            super().request(message)
        for step in self.steps:
            self.notify("progress", progressToken=self.token(meta["progressToken"]), progress=step)
        if level := self.level(meta.get(META + "logLevel")):
            self.notify("message", level=level, data="working")
        if not self.is_late:
            super().request(message)
