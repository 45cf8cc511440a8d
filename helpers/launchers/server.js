#!/usr/bin/env node
// Starts the server that a client is tested against. mcp-smoke fills in the command.

const [program, ...args] = ["mcp-smoke", "mock"];

// Unlike `require` or a static import, this works both as CommonJS and as a module.
import("node:child_process").then(({ spawn }) => {
  // KILL cannot be passed on, so the server watches for the end of this process.
  const env = { ...process.env, MCP_SMOKE_LAUNCHER: String(process.pid) };
  const server = spawn(program, args, { stdio: "inherit", env });
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => server.kill(signal));
  server.on("exit", (status) => process.exit(status ?? 1));
});
