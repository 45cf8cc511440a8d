// A Streamable HTTP server for both eras. Usage: http_server.mjs PORT json|sse

import { createServer } from "node:http";
import {
  localhostHostValidation,
  localhostOriginValidation,
  toNodeHandler,
} from "@modelcontextprotocol/node";
import {
  createMcpHandler,
  isLegacyRequest,
  McpServer,
  WebStandardStreamableHTTPServerTransport,
} from "@modelcontextprotocol/server";
import { z } from "zod";

const [port, style] = process.argv.slice(2);

const result = (value) => ({
  content: [{ type: "text", text: JSON.stringify(value) }],
  structuredContent: value,
});

function build() {
  const server = new McpServer(
    { name: "http-server", version: "1.0.0" },
    { capabilities: { logging: {} } },
  );
  server.registerTool(
    "get_status",
    {
      description: "Get the status of a region.",
      inputSchema: z.object({ region: z.string().meta({ "x-mcp-header": "Region" }) }),
      outputSchema: z.object({ region: z.string(), healthy: z.boolean() }),
    },
    async ({ region }, { mcpReq }) => {
      const progressToken = mcpReq._meta?.progressToken;
      if (progressToken !== undefined) {
        await mcpReq.notify({
          method: "notifications/progress",
          params: { progressToken, progress: 1, total: 2 },
        });
      }
      await mcpReq.log("info", "checking");
      return result({ region, healthy: true });
    },
  );
  server.registerTool(
    "list_regions",
    { description: "List the regions.", outputSchema: z.array(z.string()) },
    () => result(["north", "south"]),
  );
  server.registerResource("welcome", "note://welcome", {}, (uri) => ({
    contents: [{ uri: uri.href, text: "Hello." }],
  }));
  server.registerPrompt("greet", {}, () => ({
    messages: [{ role: "user", content: { type: "text", text: "Say hello." } }],
  }));
  return server;
}

const handler = createMcpHandler(build, { responseMode: style });

// responseMode covers modern requests only, so legacy JSON replies need their own transport.
async function route(request) {
  if (style !== "json" || request.method !== "POST" || !(await isLegacyRequest(request))) {
    return handler.fetch(request);
  }
  const transport = new WebStandardStreamableHTTPServerTransport({ enableJsonResponse: true });
  await build().connect(transport);
  return transport.handleRequest(request);
}

const serve = toNodeHandler({ fetch: route });
const guards = [localhostHostValidation(), localhostOriginValidation()];
const http = createServer((request, response) => {
  if (request.url !== "/mcp") response.writeHead(404).end();
  else if (guards.every((allows) => allows(request, response))) serve(request, response);
}).listen(Number(port), "127.0.0.1", () => {
  console.error(`Listening on http://127.0.0.1:${http.address().port}`);
});
