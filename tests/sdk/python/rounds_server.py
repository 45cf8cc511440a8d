"""A server whose calls take more than one exchange. Usage: rounds_server.py PORT"""

import asyncio
import sys
from typing import Annotated

from mcp.server import MCPServer
from mcp.server.mcpserver import Context, Elicit, Resolve
from mcp.server.streamable_http import EventMessage, EventStore
from pydantic import BaseModel

server = MCPServer("rounds-server", version="1.0.0")


class Events(EventStore):
    def __init__(self):
        self.kept = []

    async def store_event(self, stream_id, message):
        self.kept.append((stream_id, message))
        return str(len(self.kept) - 1)

    async def replay_events_after(self, last_event_id, send_callback):
        stream_id, _ = self.kept[int(last_event_id)]
        for index, (owner, message) in enumerate(self.kept):
            if index > int(last_event_id) and owner == stream_id and message:
                await send_callback(EventMessage(message, str(index)))
        return stream_id


class Choice(BaseModel):
    region: str


def ask() -> Elicit[Choice]:
    return Elicit("Which region?", Choice)


@server.tool()
def get_choice(choice: Annotated[Choice, Resolve(ask)]) -> str:
    """Get the region that the user picks."""
    return choice.region


@server.tool()
async def get_survey(context: Context) -> str:
    """Get a slow survey, for which a legacy client must resume its stream."""
    for step in range(2):
        await context.report_progress(step, 2)
        await context.close_sse_stream()
        await asyncio.sleep(0.1)
    return "done"


port = int(sys.argv[1])
server.run("streamable-http", port=port, event_store=Events(), retry_interval=20)
