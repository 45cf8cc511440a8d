// A server whose tools each read a reply of another shape from an API that nobody has described.

import { createInterface } from "node:readline";

const api = async (path) => (await fetch(`https://api.tides.test${path}`)).json();

const tools = {
  get_forecast: async () => {
    const reply = await api("/forecast");
    if (reply.error) throw new Error(reply.error.message);
    return reply.outlook.tides.map((tide) => tide.water.level.toFixed(1)).join();
  },
  list_ports: async () => {
    const names = [];
    for (const { harbour } of await api("/ports")) names.push(harbour.label.toUpperCase());
    return names.join();
  },
  get_owner: async () => (await api("/owner")).name.first.trim(),
};

const results = {
  initialize: () => ({
    protocolVersion: "2025-11-25",
    capabilities: { tools: {} },
    serverInfo: { name: "tides", version: "1" },
  }),
  "tools/list": () => ({
    tools: Object.keys(tools).map((name) => ({ name, inputSchema: { type: "object" } })),
  }),
  "tools/call": ({ name }) =>
    tools[name]().then(
      (text) => ({ content: [{ type: "text", text }] }),
      (error) => ({ content: [{ type: "text", text: String(error) }], isError: true }),
    ),
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) continue;
  const result = await results[method]?.(params);
  const body = result ? { result } : { error: { code: -32601, message: "Method not found" } };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...body }));
}
