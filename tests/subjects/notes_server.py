"""A store of notes on the scripted server, for tests with steps."""

import json

from scripted import RpcError, Server, obj, refusal, structured, tool

ID = obj(id={"type": "integer"})


class Notes(Server):
    def __init__(self):
        self.capabilities = {"tools": {}, "resources": {}, "prompts": {}}
        self.notes = {}

    def tools(self):
        return [
            tool("delete_note", ID),
            tool("get_note", ID, obj(text={"type": "string"})),
            tool("create_note", obj(text={"type": "string"}), ID),
            tool("list_notes", obj()),
        ]

    def create_note(self, text):
        key = 41 + len(self.notes)
        self.notes[key] = text
        return structured({"id": key})

    def get_note(self, id):
        return structured({"text": self.notes[id]}) if id in self.notes else refusal("not found")

    def delete_note(self, id):
        if self.notes.pop(id, None) is None:
            return refusal("not found")
        return {"content": [{"type": "text", "text": f"deleted id: {id}"}]}

    def list_notes(self):
        rows = [{"id": key, "text": text} for key, text in self.notes.items()]
        return {"content": [{"type": "text", "text": json.dumps(rows)}]}

    def call(self, name, arguments):
        if name not in [it["name"] for it in self.tools()]:
            raise RpcError(-32602, f"Unknown tool: {name}")
        try:
            return getattr(self, name)(**arguments)
        except TypeError:
            return refusal("those are not its arguments")

    def answer(self, method, params):
        if method in ("resources/list", "prompts/list"):
            result = {method.split("/")[0]: []}
        elif method == "resources/read":
            text = self.notes[int(params["uri"].removeprefix("note://"))]
            result = {"contents": [{"uri": params["uri"], "text": text}]}
        elif method == "prompts/get":
            content = {"type": "text", "text": "Sum up note " + params["arguments"]["id"]}
            result = {"messages": [{"role": "user", "content": content}]}
        else:
            return super().answer(method, params)
        modern = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
        return result | (modern if self.modern else {})
