"""Has a tool that the first release left alone, one that it called, and one with an upstream."""

import json
import os
import urllib.request

from scripted import Server, obj, structured, tool


class Weather(Server):
    def tools(self):
        writer = tool("send_alert", obj(), obj()) | {"annotations": {"destructiveHint": False}}
        return [*super().tools(), tool("get_units", obj()), writer]

    def call(self, name, arguments):
        if name == "get_units":
            return {"content": [{"type": "text", "text": "Celsius"}]}
        return structured({}) if name == "send_alert" else super().call(name, arguments)

    def forecast(self, arguments):
        with urllib.request.urlopen(os.environ["API_BASE"] + "/forecast?days=1") as reply:
            return structured(json.load(reply))


Weather().run()
