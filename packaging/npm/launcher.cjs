#!/usr/bin/env node
// Runs the binary of this platform's package, and ends as it ends.

const { spawn } = require("node:child_process");
const { existsSync, fstatSync } = require("node:fs");
const { constants } = require("node:os");
const { isatty } = require("node:tty");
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

// Node forgets at its start that `nohup` had HUP ignored. What shows is that no stream is a
// terminal, and that no program is feeding us.
function isDetached() {
  const input = fstatSync(0);
  return ![0, 1, 2].some(isatty) && !input.isFIFO() && !input.isSocket();
}

// Node passes on only the descriptors that it is told to, so add those that the words name.
function streams(words) {
  const stdio = [0, 1, 2];
  for (const [, number] of words.join(" ").matchAll(/\/(?:dev|proc\/self)\/fd\/(\d+)/g)) {
    if (existsSync(`/dev/fd/${number}`)) stdio[Number(number)] = Number(number);
  }
  return Array.from(stdio, (descriptor) => descriptor ?? "ignore");
}

const binary = findBinary();
// Left by `npx --package` or `--call`. A server's own npx would run ours in place of its package.
delete process.env.npm_config_package;
delete process.env.npm_config_call;
// Before the start, so that no signal can end us and leave the binary running.
for (const signal of SIGNALS) process.on(signal, () => child.kill(signal));
// The binary names `argv0` in its commands to rerun a target.
const [, argv0, ...words] = process.argv;
const stdio = streams(words);
const child = isDetached()
  ? spawn("/bin/sh", ["-c", 'trap "" HUP; exec "$0" "$@"', binary, ...words], { stdio })
  : spawn(binary, words, { argv0, stdio });
child.on("error", (error) => fail(`cannot start ${binary}: ${error.code}`));
child.on("exit", (code, signal) => {
  // A shell's number for the signal, in case it is one that Node ignores.
  process.exitCode = code ?? 128 + constants.signals[signal];
  if (signal) {
    process.removeAllListeners(signal);
    process.kill(process.pid, signal);
  }
});
