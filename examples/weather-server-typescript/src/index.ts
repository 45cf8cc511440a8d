#!/usr/bin/env node
// An MCP server for the US National Weather Service (NWS) API.

import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const API_BASE = (process.env.NWS_API_BASE || "https://api.weather.gov").replace(/\/+$/, "");
const HEADERS = { "User-Agent": "mcp-weather-example/1.0", Accept: "application/geo+json" };
const READ_ONLY = { readOnlyHint: true, openWorldHint: true };

// What the tools return.
const Alert = z.object({
  event: z.string(),
  area: z.string(),
  severity: z.string(),
  description: z.string().nullable(),
  instruction: z.string().nullable(),
});
const Period = z.object({
  name: z.string(),
  temperature: z.number().nullable(),
  temperature_unit: z.string(),
  wind_speed: z.string().nullable(),
  wind_direction: z.string().nullable(),
  precipitation_chance: z.number().nullable(),
  forecast: z.string(),
});

// What they read from the NWS.
const NwsAlert = z.object({
  event: z.string(),
  areaDesc: z.string(),
  severity: z.string(),
  description: z.string().nullish(),
  instruction: z.string().nullish(),
});
const NwsPeriod = z.object({
  name: z.string(),
  temperature: z.number().nullish(),
  temperatureUnit: z.string(),
  windSpeed: z.string().nullish(),
  windDirection: z.string().nullish(),
  probabilityOfPrecipitation: z.object({ value: z.number().nullish() }).nullish(),
  detailedForecast: z.string(),
});
const NwsAlerts = z.object({ features: z.array(z.object({ properties: NwsAlert })) });
const NwsPoint = z.object({ properties: z.object({ forecast: z.string().nullish() }) });
const NwsForecast = z.object({ properties: z.object({ periods: z.array(NwsPeriod) }) });

// The SDK turns whatever a tool throws into an error result with the same message.
async function fetchNws<T>(url: string, shape: z.ZodType<T>): Promise<T> {
  try {
    const response = await fetch(url, { headers: HEADERS, signal: AbortSignal.timeout(10_000) });
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    return shape.parse(await response.json());
  } catch (error) {
    throw new Error(`The NWS request failed: ${describe(error)}`);
  }
}

function describe(error: unknown): string {
  if (error instanceof z.ZodError) return `unexpected JSON: ${z.prettifyError(error)}`;
  if (!(error instanceof Error)) return String(error);
  // fetch says only "fetch failed", and keeps the reason in `cause`.
  return error.cause ? `${error.message}: ${describe(error.cause)}` : error.message;
}

async function getAlerts(state: string): Promise<z.infer<typeof Alert>[]> {
  const alerts = await fetchNws(`${API_BASE}/alerts/active/area/${state.toUpperCase()}`, NwsAlerts);
  return alerts.features.map(({ properties }) => ({
    event: properties.event,
    area: properties.areaDesc,
    severity: properties.severity,
    description: properties.description ?? null,
    instruction: properties.instruction ?? null,
  }));
}

async function getPeriods(latitude: number, longitude: number): Promise<z.infer<typeof Period>[]> {
  const place = `${latitude.toFixed(4)},${longitude.toFixed(4)}`;
  const point = await fetchNws(`${API_BASE}/points/${place}`, NwsPoint);
  if (!point.properties.forecast) throw new Error("The NWS has no forecast for this place");
  const forecast = await fetchNws(point.properties.forecast, NwsForecast);
  return forecast.properties.periods.slice(0, 5).map((period) => ({
    name: period.name,
    temperature: period.temperature ?? null,
    temperature_unit: period.temperatureUnit,
    wind_speed: period.windSpeed ?? null,
    wind_direction: period.windDirection ?? null,
    precipitation_chance: period.probabilityOfPrecipitation?.value ?? null,
    forecast: period.detailedForecast,
  }));
}

function result<T>(value: T) {
  return {
    content: [{ type: "text" as const, text: JSON.stringify(value) }],
    structuredContent: value,
  };
}

// serveStdio speaks both protocol eras; server.connect would serve legacy clients only.
serveStdio(() => {
  const server = new McpServer({ name: "weather", version: "1.0.0" });
  server.registerTool(
    "get_alerts",
    {
      description: "Get the active weather alerts for a US state.",
      inputSchema: z.object({
        state: z
          .string()
          .regex(/^[A-Za-z]{2}$/)
          .describe("Two-letter US state code, such as CA"),
      }),
      outputSchema: z.array(Alert),
      annotations: READ_ONLY,
    },
    async ({ state }) => result(await getAlerts(state)),
  );
  server.registerTool(
    "get_forecast",
    {
      description: "Get the next five forecast periods for a place in the US.",
      inputSchema: z.object({
        latitude: z.number().min(-90).max(90).describe("Latitude, such as 38.5816"),
        longitude: z.number().min(-180).max(180).describe("Longitude, such as -121.4944"),
      }),
      outputSchema: z.object({ periods: z.array(Period) }),
      annotations: READ_ONLY,
    },
    async ({ latitude, longitude }) => result({ periods: await getPeriods(latitude, longitude) }),
  );
  return server;
});
