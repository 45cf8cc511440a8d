"""The scripted legacy server with one resource and one prompt."""

from scripted import LegacyServer


class Library(LegacyServer):
    arguments = ()
    templates = ()

    def __init__(self):
        self.capabilities = {"tools": {}, "resources": {}, "prompts": {}}

    def read(self):
        return {"contents": [{"uri": "note://a", "text": "A note"}]}

    def prompt(self, arguments):
        return {"messages": [{"role": "user", "content": {"type": "text", "text": "Hello"}}]}

    def answer(self, method, params):
        if method == "resources/list":
            return {"resources": [{"uri": "note://a", "name": "a"}]}
        if method == "resources/read":
            return self.read() if params["uri"] == "note://a" else self.fill(params["uri"])
        if method == "resources/templates/list" and self.templates:
            return {"resourceTemplates": self.templates}
        if method == "prompts/list":
            return {"prompts": [{"name": "greet", "arguments": self.arguments}]}
        if method == "prompts/get":
            return self.prompt(params["arguments"])
        return super().answer(method, params)
