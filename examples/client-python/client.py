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
    content = content.strip() or "(no text)"  # The Messages API refuses an error with no content.
    return {"type": "tool_result", "tool_use_id": use.id, "content": content, "is_error": failed}


async def answer(
    claude: AsyncAnthropic, mcp: Client, tools: list[ToolParam], messages: list[MessageParam]
) -> None:
    """Answers the query at the end of `messages`, and adds to them."""
    model = os.environ.get("ANTHROPIC_MODEL") or DEFAULT_MODEL
    start = len(messages) - 1
    for _ in range(MAX_ROUNDS):
        reply = await claude.messages.create(
            model=model, max_tokens=4096, messages=messages, tools=tools
        )
        said = "".join(block.text for block in reply.content if block.type == "text").strip()
        if said:
            print(said)
        # In a reply that was cut short, a call may be incomplete.
        if reply.stop_reason != "tool_use":
            if reply.stop_reason != "end_turn":
                print(f"Claude stopped early: {reply.stop_reason}")
            if reply.stop_reason == "refusal":
                del messages[start:]  # Or it would be refused again.
            elif said:
                messages.append({"role": "assistant", "content": said})
            return
        results = [await call_tool(mcp, use) for use in reply.content if use.type == "tool_use"]
        messages.append({"role": "assistant", "content": reply.content})
        messages.append({"role": "user", "content": results})
    print(f"Stopped after {MAX_ROUNDS} rounds of tool calls.")


async def chat(mcp: Client, tools: list[ToolParam]) -> None:
    from anthropic import AsyncAnthropic  # Slow to import, and only the chat needs it.

    print("Type a query, or quit.", flush=True)
    messages: list[MessageParam] = []
    async with AsyncAnthropic() as claude:
        while line := await asyncio.to_thread(sys.stdin.readline):
            query = line.strip()
            if query.lower() == "quit":
                break
            if query:
                messages.append({"role": "user", "content": query})
                await answer(claude, mcp, tools, messages)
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
