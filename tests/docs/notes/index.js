#!/usr/bin/env node
// The server of docs/getting-started.md. Its package.json leaves out store.js on purpose.
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";
import { add, notes, remove } from "./store.js";

const byId = z.object({ id: z.string() });
const answer = (value) => ({ content: [{ type: "text", text: JSON.stringify(value) }] });
const missing = { content: [{ type: "text", text: "note not found" }], isError: true };

serveStdio(() => {
  const server = new McpServer({ name: "notes", version: "1.0.0" });
  server.registerTool(
    "create_note",
    { description: "Saves a note.", inputSchema: z.object({ text: z.string() }) },
    ({ text }) => answer({ id: add(text) }),
  );
  server.registerTool("get_note", { description: "Reads a note.", inputSchema: byId }, ({ id }) =>
    notes.has(id) ? answer({ text: notes.get(id) }) : missing,
  );
  server.registerTool(
    "delete_note",
    { description: "Deletes a note.", inputSchema: byId },
    ({ id }) => (remove(id) ? answer({ deleted: id }) : missing),
  );
  return server;
});
