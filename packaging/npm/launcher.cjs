#!/usr/bin/env node
// Runs the binary of this platform's package, and ends as it ends.

const { spawn } = require("node:child_process");
const { constants } = require("node:os");
const { optionalDependencies } = require("./package.json");

// Those on which the binary ends its own children before it exits.
const SIGNALS = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGALRM", "SIGUSR1", "SIGUSR2"];

function fail(message) {
  console.error(`error: ${message}`);
  process.exit(2);
}

function findBinary() {
  const platform = `${process.platform}-${process.arch}`;
  const name = `mcp-smoke-${platform}`;
  if (process.platform === "win32") {
    fail("mcp-smoke does not run on Windows; install Node and mcp-smoke inside WSL");
  }
  if (!optionalDependencies[name]) {
    const known = Object.keys(optionalDependencies).map((it) => it.replace("mcp-smoke-", ""));
    fail(`mcp-smoke has no binary for ${platform}, only for ${known.join(", ")}`);
  }
  try {
    return require.resolve(`${name}/mcp-smoke`);
  } catch {
    fail(
      `the package ${name}, which holds the binary, is not installed\n` +
        "It is an optional dependency: install again with `--include=optional`.\n" +
        "If node_modules or the lock file came from another platform, delete it first.",
    );
  }
}

const binary = findBinary();
// Left by `npx --package` or `--call`. A server's own npx would run ours in place of its package.
delete process.env.npm_config_package;
delete process.env.npm_config_call;
// Before the start, so that no signal can end us and leave the binary running.
for (const signal of SIGNALS) process.on(signal, () => child.kill(signal));
// The binary names `argv0` in its commands to rerun a target.
const [, argv0, ...words] = process.argv;
const child = spawn(binary, words, { argv0, stdio: "inherit" });
child.on("error", (error) => fail(`cannot start ${binary}: ${error.code}`));
child.on("exit", (code, signal) => {
  // A shell's number for the signal, in case it is one that Node ignores.
  process.exitCode = code ?? 128 + constants.signals[signal];
  if (signal) {
    process.removeAllListeners(signal);
    process.kill(process.pid, signal);
  }
});
