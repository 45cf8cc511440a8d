#!/usr/bin/env node
// A command-line chat in which Claude uses the tools of an MCP server.

import { createInterface } from "node:readline";
import Anthropic from "@anthropic-ai/sdk";
import { Client, ProtocolError } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import dotenv from "dotenv";

const DEFAULT_MODEL = "claude-sonnet-5-6";
const MAX_ROUNDS = 10;
// The Messages API refuses an error with no content.
const NO_TEXT = "(no text)";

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
    return { ...block, content: content.trim() || NO_TEXT, is_error: result.isError ?? false };
  } catch (error) {
    if (!(error instanceof ProtocolError)) throw error;
    // The model may be able to correct a call that the server refused.
    return { ...block, content: error.message.trim() || NO_TEXT, is_error: true };
  }
}

/** Answers the query at the end of `messages`, and adds to them. */
async function answer(
  claude: Anthropic,
  mcp: Client,
  tools: Anthropic.Tool[],
  messages: Anthropic.MessageParam[],
): Promise<void> {
  const model = process.env.ANTHROPIC_MODEL || DEFAULT_MODEL;
  const start = messages.length - 1;
  for (let round = 0; round < MAX_ROUNDS; round++) {
    const reply = await claude.messages.create({ model, max_tokens: 4096, messages, tools });
    const texts = reply.content.flatMap((block) => (block.type === "text" ? [block.text] : []));
    const said = texts.join("").trim();
    if (said) console.log(said);
    // In a reply that was cut short, a call may be incomplete.
    const reason = reply.stop_reason;
    if (reason !== "tool_use") {
      if (reason !== "end_turn") console.log(`Claude stopped early: ${reason}`);
      // A refused query that stayed would be refused again.
      if (reason === "refusal") messages.length = start;
      else if (said) messages.push({ role: "assistant", content: said });
      return;
    }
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
  const messages: Anthropic.MessageParam[] = [];
  try {
    for await (const line of lines) {
      const query = line.trim();
      if (query.toLowerCase() === "quit") break;
      if (!query) continue;
      messages.push({ role: "user", content: query });
      await answer(claude, mcp, tools, messages);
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
