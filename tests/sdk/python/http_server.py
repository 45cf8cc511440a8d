"""A Streamable HTTP server for both eras. Usage: http_server.py PORT json|sse"""

import sys
from typing import Annotated

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from pydantic import BaseModel, Field, RootModel

server = MCPServer("http-server", version="1.0.0")


class Status(BaseModel):
    region: str
    healthy: bool


@server.tool()
async def get_status(
    region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})], context: Context
) -> Status:
    """Get the status of a region."""
    await context.report_progress(1, 2)
    await context.log("info", "checking")
    return Status(region=region, healthy=True)


@server.tool()
def list_regions() -> RootModel[list[str]]:
    """List the regions."""
    return RootModel[list[str]](["north", "south"])


@server.resource("note://welcome")
def welcome() -> str:
    return "Hello."


@server.prompt()
def greet() -> str:
    return "Say hello."


port, style = sys.argv[1:]
json_response = {"json": True, "sse": False}[style]
server.run("streamable-http", host="127.0.0.1", port=int(port), json_response=json_response)
