// Call every tool of a Streamable HTTP server. Usage: http_client.mjs URL auto|legacy

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const [url, mode] = process.argv.slice(2);
const client = new Client(
  { name: "http-client", version: "1.0.0" },
  { versionNegotiation: { mode } },
);
await client.connect(new StreamableHTTPClientTransport(new URL(url)));
const { tools } = await client.listTools();
console.log(client.getNegotiatedProtocolVersion());
for (const { name, inputSchema } of tools) {
  const strings = (inputSchema.required ?? []).filter(
    (key) => inputSchema.properties[key].type === "string",
  );
  const result = await client.callTool({
    name,
    arguments: Object.fromEntries(strings.map((key) => [key, "x"])),
  });
  console.log(name, result.isError ? "error" : "ok");
}
await client.close();
