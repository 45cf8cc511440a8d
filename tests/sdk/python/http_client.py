"""Call every tool of a Streamable HTTP server. Usage: http_client.py URL auto|legacy"""

import asyncio
import sys

from mcp import Client


async def main(url: str, mode: str) -> None:
    async with Client(url, mode=mode) as client:
        page = await client.list_tools()
        tools = list(page.tools)
        while page.next_cursor is not None:
            page = await client.list_tools(cursor=page.next_cursor)
            tools += page.tools
        print(client.protocol_version)
        for tool in tools:
            properties = tool.input_schema.get("properties", {})
            required = tool.input_schema.get("required", [])
            arguments = {key: "x" for key in required if properties[key].get("type") == "string"}
            result = await client.call_tool(tool.name, arguments)
            print(tool.name, "error" if result.is_error else "ok")


asyncio.run(main(*sys.argv[1:]))
