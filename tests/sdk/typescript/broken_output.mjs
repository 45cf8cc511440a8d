// A stdio server whose tool passes on a null where its output schema promises a number.

import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

serveStdio(() => {
  const server = new McpServer({ name: "broken-output", version: "1.0.0" });
  server.registerTool(
    "get_temperature",
    {
      description: "Get the temperature in a city.",
      inputSchema: z.object({ city: z.string() }),
      outputSchema: z.object({ city: z.string(), degrees: z.number() }),
    },
    ({ city }) => {
      const sensor = JSON.parse('{"degrees": null}');
      const reading = { city, degrees: sensor.degrees };
      return {
        content: [{ type: "text", text: JSON.stringify(reading) }],
        structuredContent: reading,
      };
    },
  );
  return server;
});
