"""A stdio server whose tool passes on a null where its output schema promises a number."""

import json
from typing import TypedDict

from mcp.server import MCPServer

server = MCPServer("broken-output", version="1.0.0")


class Reading(TypedDict):
    city: str
    degrees: float


@server.tool()
def get_temperature(city: str) -> Reading:
    """Get the temperature in a city."""
    sensor = json.loads('{"degrees": null}')
    return {"city": city, "degrees": sensor["degrees"]}


server.run()
