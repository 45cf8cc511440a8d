#!/usr/bin/env node
// A command-line chat in which Claude uses the tools of an MCP server.

import { createInterface } from "node:readline";
import Anthropic from "@anthropic-ai/sdk";
import { Client, ProtocolError } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import dotenv from "dotenv";

const DEFAULT_MODEL = "claude-sonnet-5-6";
const MAX_ROUNDS = 10;

function serverCommand(command: string, args: string[]): { command: string; args: string[] } {
  if (args.length === 0 && command.endsWith(".py")) return { command: "python3", args: [command] };
  if (args.length === 0 && command.endsWith(".js")) return { command: "node", args: [command] };
  return { command, args };
}

async function listTools(mcp: Client): Promise<Anthropic.Tool[]> {
  // Without a cursor, the SDK fetches every page.
  const { tools } = await mcp.listTools(undefined, { timeout: 15_000 });
  return tools.map((tool) => ({
    name: tool.name,
    description: tool.description ?? "",
    input_schema: tool.inputSchema,
  }));
}

async function callTool(
  mcp: Client,
  use: Anthropic.ToolUseBlock,
): Promise<Anthropic.ToolResultBlockParam> {
  console.log(`Calling ${use.name} with ${JSON.stringify(use.input)}`);
  const block = { type: "tool_result", tool_use_id: use.id } as const;
  try {
    const result = await mcp.callTool({
      name: use.name,
      arguments: use.input as Record<string, unknown>,
    });
    const content =
      result.isError || result.structuredContent === undefined
        ? result.content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n")
        : JSON.stringify(result.structuredContent);
    return { ...block, content, is_error: result.isError ?? false };
  } catch (error) {
    if (!(error instanceof ProtocolError)) throw error;
    // The model may be able to correct a call that the server refused.
    return { ...block, content: error.message, is_error: true };
  }
}

async function answer(
  claude: Anthropic,
  mcp: Client,
  tools: Anthropic.Tool[],
  query: string,
): Promise<void> {
  const model = process.env.ANTHROPIC_MODEL || DEFAULT_MODEL;
  const messages: Anthropic.MessageParam[] = [{ role: "user", content: query }];
  for (let round = 0; round < MAX_ROUNDS; round++) {
    const reply = await claude.messages.create({ model, max_tokens: 4096, messages, tools });
    for (const block of reply.content) {
      if (block.type === "text") console.log(block.text);
    }
    if (reply.stop_reason !== "tool_use") return;
    const results: Anthropic.ToolResultBlockParam[] = [];
    for (const block of reply.content) {
      if (block.type === "tool_use") results.push(await callTool(mcp, block));
    }
    messages.push(
      { role: "assistant", content: reply.content },
      { role: "user", content: results },
    );
  }
  console.log(`Stopped after ${MAX_ROUNDS} rounds of tool calls.`);
}

async function chat(mcp: Client, tools: Anthropic.Tool[]): Promise<void> {
  const claude = new Anthropic();
  console.log("Type a query, or quit.");
  const lines = createInterface({ input: process.stdin });
  try {
    for await (const line of lines) {
      const query = line.trim();
      if (query.toLowerCase() === "quit") break;
      if (query) await answer(claude, mcp, tools, query);
    }
  } finally {
    // An open stdin would keep the process alive.
    process.stdin.destroy();
  }
}

const [command, ...args] = process.argv.slice(2);
if (!command) {
  console.error("Usage: chat-client COMMAND [ARG...]");
  process.exit(1);
}
dotenv.config({ quiet: true });

const mcp = new Client(
  { name: "chat-client", version: "1.0.0" },
  { versionNegotiation: { mode: "auto", probe: { timeoutMs: 10_000 } } },
);
try {
  await mcp.connect(new StdioClientTransport(serverCommand(command, args)), { timeout: 15_000 });
  const tools = await listTools(mcp);
  console.log("Tools:", tools.map((tool) => tool.name).join(", "));
  if (process.env.ANTHROPIC_API_KEY) await chat(mcp, tools);
  else console.log("ANTHROPIC_API_KEY is not set. Set it, or put it in .env, to chat.");
} catch (error) {
  const message = error instanceof Error ? error.message : String(error);
  console.error(`Error: ${message.replace(/\s+/g, " ")}`);
  process.exitCode = 1;
} finally {
  await mcp.close();
}
