"""Chat clients with one fault each. Usage: faulty_chats.py NAME SERVER..."""

import json
import os
import sys
import urllib.request

from scripted import Client, main


class Healthy(Client):
    path = "/v1/messages"

    def headers(self):
        return {"x-api-key": os.environ["MODEL_KEY"], "anthropic-version": "2023-06-01"}

    def settings(self):
        return {"model": "synthetic", "max_tokens": 100}

    def offer(self, tools):
        return [{"name": t["name"], "input_schema": t["inputSchema"]} for t in tools]

    def uses(self, reply):
        return [block for block in reply["content"] if block["type"] == "tool_use"]

    def call(self, use):
        params = {"name": use["name"], "arguments": use["input"]}
        result = self.ask("tools/call", params)
        if "requestState" in result:
            return self.ask("tools/call", params | {"requestState": result["requestState"]})
        return result

    def content(self, use):
        result = self.call(use)
        if result.get("isError"):
            return result["content"][0]["text"]
        return json.dumps(result["structuredContent"])

    def result(self, use):
        return {"type": "tool_result", "tool_use_id": use["id"], "content": self.content(use)}

    def turns(self, reply):
        results = [self.result(use) for use in self.uses(reply)]
        return [
            {"role": "assistant", "content": reply["content"]},
            {"role": "user", "content": results},
        ]

    def ask_model(self, body):
        url, data = os.environ["MODEL_URL"] + self.path, json.dumps(self.settings() | body).encode()
        with urllib.request.urlopen(urllib.request.Request(url, data, self.headers())) as response:
            return json.load(response)

    def list_tools(self):
        tools = super().list_tools()
        messages = [{"role": "user", "content": input()}]
        body = {"messages": messages, "tools": self.offer(tools)}
        while (reply := self.ask_model(body))["stop_reason"] == "tool_use":
            messages += self.turns(reply)
        return tools


class Legacy(Healthy):
    modern = False


class NeverAsks(Client):
    pass


class WrongPath(Healthy):
    path = "/messages"


class OffersOneTool(Healthy):
    def offer(self, tools):
        return super().offer(tools[:1])


class DropsSchemas(Healthy):
    def offer(self, tools):
        return [{"name": t["name"], "input_schema": {"type": "object"}} for t in tools]


class FirstUseOnly(Healthy):
    def uses(self, reply):
        return super().uses(reply)[:1]


class OwnArguments(Healthy):
    def content(self, use):
        return super().content(use | {"input": dict.fromkeys(use["input"], "x")})


class RawResults(Healthy):
    def content(self, use):
        value = json.loads(super().content(use))
        return value if isinstance(value, list) else json.dumps(value)


class LosesResults(Healthy):
    def content(self, use):
        super().content(use)
        return "[object Object]"


class WrongId(Healthy):
    def result(self, use):
        return super().result(use) | {"tool_use_id": use["name"]}


class MarksErrors(Healthy):
    def result(self, use):
        return super().result(use) | {"is_error": True}


class ForgetsTheModelsTurn(Healthy):
    def turns(self, reply):
        return super().turns(reply)[1:]


class SendsNothingBack(Healthy):
    def turns(self, reply):
        super().turns(reply)
        sys.exit()


class NoMaxTokens(Healthy):
    def settings(self):
        return {"model": "synthetic"}


class AddsEmptyText(Healthy):
    def turns(self, reply):
        return super().turns(reply | {"content": [{"type": "text", "text": ""}, *reply["content"]]})


class TextBeforeResults(Healthy):
    def turns(self, reply):
        asked, results = super().turns(reply)
        return [asked, {"role": "user", "content": "Here they are."}, results]


class WantsStructuredContent(Healthy):
    def content(self, use):
        return json.dumps(self.call(use)["structuredContent"])


class HidesErrors(Healthy):
    def result(self, use):
        block = super().result(use)
        return block | (
            {"content": "No.", "is_error": True} if "failed" in block["content"] else {}
        )


class FailsAtTheEnd(Healthy):
    def run(self):
        super().run()
        sys.exit(3)


if __name__ == "__main__":
    main(globals())
