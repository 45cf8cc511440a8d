"""Use `mcp-smoke serve` from the SDK's client. Usage: serve_client.py auto|legacy COMMAND..."""

import asyncio
import sys

from mcp import Client, StdioServerParameters


async def main(mode: str, command: str, *args: str) -> None:
    server = StdioServerParameters(command=command, args=list(args))
    async with Client(server, mode=mode) as client:
        print(client.protocol_version)
        for _ in range(2):
            result = await client.call_tool("run", {})
            target = result.structured_content["targets"][0]
            print(target["status"], target["warm"])


asyncio.run(main(*sys.argv[1:]))
