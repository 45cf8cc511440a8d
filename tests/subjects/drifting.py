"""The scripted server as later releases and other ports might have it."""

from scripted import Json, LegacyServer, Server, main, obj, refusal, structured


class Original(Server):
    """Its schema leaves `wind` out, so only a snapshot protects that."""

    def forecast(self, arguments: Json) -> Json:
        return structured({"summary": "Clear", "degrees": 18, "wind": {"speed": 3}})


class Legacy(Original, LegacyServer):
    pass


class ModernOnly(Original):
    legacy_versions = ()


class Respelled(Original):
    """Other data, spelling, order and paging."""

    def forecast_schema(self) -> Json:
        made = obj(
            degrees={"$ref": "#/$defs/Real"}, summary={"type": ["string"], "title": "Summary"}
        )
        return made | {"$defs": {"Real": {"type": "number", "format": "double"}}}

    def forecast(self, arguments: Json) -> Json:
        return structured({"wind": {"speed": 0.5}, "degrees": -2.5, "summary": "Snow"})

    def alerts(self, arguments: Json) -> Json:
        return structured([] if self.modern else {"result": []})

    def page(self, cursor: str | None) -> Json:
        first, second = self.tools()
        return {"tools": [first]} if cursor else {"tools": [second], "nextCursor": "more"}


class Extended(Original):
    def forecast_schema(self) -> Json:
        made = super().forecast_schema()
        made["properties"]["humidity"] = {"type": "number"}
        return made


class Renamed(Original):
    def forecast_schema(self) -> Json:
        return obj(summary={"type": "string"}, celsius={"type": "number"})

    def forecast(self, arguments: Json) -> Json:
        return structured({"summary": "Clear", "celsius": 18, "wind": {"speed": 3}})


class Windless(Original):
    """Differs at one latitude alone, which generated arguments do not reach."""

    def forecast(self, arguments: Json) -> Json:
        wind = {} if arguments["latitude"] == 12.25 else {"speed": 3}
        return structured({"summary": "Clear", "degrees": 18, "wind": wind})


class Offline(Original):
    def forecast(self, arguments: Json) -> Json:
        return refusal("fetch failed: connect ECONNREFUSED")


class Logging(Legacy):
    def __init__(self) -> None:
        self.capabilities = {"tools": {}, "logging": {}}

    def forecast(self, arguments: Json) -> Json:
        params = {"level": "info", "data": f"asked for {arguments}"}
        self.send({"jsonrpc": "2.0", "method": "notifications/message", "params": params})
        return super().forecast(arguments)


if __name__ == "__main__":
    main(globals())
