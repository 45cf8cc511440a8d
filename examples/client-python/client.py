"""A command-line chat in which Claude uses the tools of an MCP server."""

from __future__ import annotations

import asyncio
import json
import os
import signal
import sys
from typing import TYPE_CHECKING

from dotenv import load_dotenv
from mcp import Client, MCPError, StdioServerParameters
from mcp.types import CONNECTION_CLOSED, Implementation

if TYPE_CHECKING:
    from anthropic import AsyncAnthropic
    from anthropic.types import MessageParam, ToolParam, ToolResultBlockParam, ToolUseBlock

DEFAULT_MODEL = "claude-sonnet-5-6"
MAX_PAGES = 100
MAX_ROUNDS = 10


def server_command(argv: list[str]) -> StdioServerParameters:
    if len(argv) == 1 and argv[0].endswith(".py"):
        argv = ["python3", *argv]
    elif len(argv) == 1 and argv[0].endswith(".js"):
        argv = ["node", *argv]
    return StdioServerParameters(command=argv[0], args=argv[1:])


async def list_tools(mcp: Client) -> list[ToolParam]:
    tools: list[ToolParam] = []
    cursor = None
    for _ in range(MAX_PAGES):
        page = await mcp.list_tools(cursor=cursor)
        tools += [
            {"name": t.name, "description": t.description or "", "input_schema": t.input_schema}
            for t in page.tools
        ]
        cursor = page.next_cursor
        if cursor is None:  # An empty string is a real cursor.
            return tools
    raise RuntimeError(f"the server has more than {MAX_PAGES} pages of tools")


async def call_tool(mcp: Client, use: ToolUseBlock) -> ToolResultBlockParam:
    print(f"Calling {use.name} with {json.dumps(use.input)}")
    try:
        result = await mcp.call_tool(use.name, use.input, read_timeout_seconds=60)
    except MCPError as error:
        if error.code == CONNECTION_CLOSED:
            raise
        # The model may be able to correct a call that the server refused.
        content, failed = str(error), True
    else:
        failed = result.is_error
        if failed or result.structured_content is None:
            content = "\n".join(block.text for block in result.content if block.type == "text")
        else:
            content = json.dumps(result.structured_content, ensure_ascii=False)
    return {"type": "tool_result", "tool_use_id": use.id, "content": content, "is_error": failed}


async def answer(claude: AsyncAnthropic, mcp: Client, tools: list[ToolParam], query: str) -> None:
    model = os.environ.get("ANTHROPIC_MODEL") or DEFAULT_MODEL
    messages: list[MessageParam] = [{"role": "user", "content": query}]
    for _ in range(MAX_ROUNDS):
        reply = await claude.messages.create(
            model=model, max_tokens=4096, messages=messages, tools=tools
        )
        for block in reply.content:
            if block.type == "text":
                print(block.text)
        if reply.stop_reason != "tool_use":
            return
        results = [await call_tool(mcp, use) for use in reply.content if use.type == "tool_use"]
        messages.append({"role": "assistant", "content": reply.content})
        messages.append({"role": "user", "content": results})
    print(f"Stopped after {MAX_ROUNDS} rounds of tool calls.")


async def chat(mcp: Client, tools: list[ToolParam]) -> None:
    from anthropic import AsyncAnthropic  # Slow to import, and only the chat needs it.

    print("Type a query, or quit.", flush=True)
    async with AsyncAnthropic() as claude:
        while line := await asyncio.to_thread(sys.stdin.readline):
            query = line.strip()
            if query.lower() == "quit":
                break
            if query:
                await answer(claude, mcp, tools, query)
                sys.stdout.flush()


async def run(server: StdioServerParameters) -> None:
    info = Implementation(name="chat-client", version="1.0.0")
    async with Client(server, mode="auto", client_info=info, read_timeout_seconds=15) as mcp:
        tools = await list_tools(mcp)
        print("Tools:", ", ".join(tool["name"] for tool in tools))
        if os.environ.get("ANTHROPIC_API_KEY"):
            await chat(mcp, tools)
        else:
            print("ANTHROPIC_API_KEY is not set. Set it, or put it in .env, to chat.")


def describe(error: BaseException) -> str:
    # The SDK's task groups wrap the cause in exception groups.
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return " ".join(str(error).split()) or type(error).__name__


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit("Usage: client.py COMMAND [ARG...]")
    # Otherwise Ctrl-C would wait for the thread that reads stdin.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        load_dotenv(".env", encoding="utf-8-sig")
        asyncio.run(run(server_command(sys.argv[1:])))
    except Exception as error:  # noqa: BLE001 - every failure ends in one line
        sys.exit(f"Error: {describe(error)}")


if __name__ == "__main__":
    main()
