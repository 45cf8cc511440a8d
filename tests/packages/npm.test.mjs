// The npm packages of ./target/dist, installed from a stand-in for the registry. `run` starts this.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { createServer } from "node:http";
import { join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { after, test } from "node:test";

const DIST = resolve("target/dist");
const OWN = `mcp-smoke-${process.platform}-${process.arch}`;
const LAUNCHER = "node_modules/.bin/mcp-smoke";

const packages = new Map();
for (const file of fs.readdirSync(DIST).filter((it) => it.endsWith(".tgz"))) {
  const packed = execFileSync("tar", ["-xzOf", join(DIST, file), "package/package.json"]);
  const manifest = JSON.parse(packed);
  packages.set(manifest.name, { manifest, file });
}

const registry = createServer((request, response) => {
  const [, name, file] = request.url.split("/");
  const found = packages.get(name);
  if (!found) return response.writeHead(404).end("{}");
  if (file) return response.end(fs.readFileSync(join(DIST, found.file)));
  const { version } = found.manifest;
  const dist = { tarball: `http://${request.headers.host}/${name}/${found.file}` };
  const versions = { [version]: { ...found.manifest, dist } };
  response.end(JSON.stringify({ name, "dist-tags": { latest: version }, versions }));
});
await once(registry.listen(0, "127.0.0.1"), "listening");
after(() => registry.close());

function project() {
  const folder = fs.mkdtempSync(resolve("a project "));
  fs.writeFileSync(join(folder, "package.json"), "{}");
  return folder;
}

function start(cwd, line) {
  const env = Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^npm_config_|_proxy$/i.test(name)),
  );
  env.npm_config_registry = `http://127.0.0.1:${registry.address().port}`;
  env.npm_config_cache = join(cwd, "cache");
  env.npm_config_prefix = join(cwd, "global");
  return spawn("sh", ["-c", `exec ${line}`], { cwd, env });
}

async function run(cwd, line, input = "") {
  const child = start(cwd, line);
  child.stdin.end(input);
  const streams = [text(child.stdout), text(child.stderr)];
  const [[code, signal], stdout, stderr] = await Promise.all([once(child, "exit"), ...streams]);
  return { code, signal, stdout, stderr };
}

async function installed() {
  const folder = project();
  const install = await run(folder, "npm install --save-dev mcp-smoke");
  assert.equal(install.code, 0, install.stderr);
  return folder;
}

const real = await installed();
const faked = await installed();

// Puts a shell script in the binary's place.
function fake(script, mode = 0o755) {
  const binary = join(faked, "node_modules", OWN, "mcp-smoke");
  fs.rmSync(binary);
  fs.writeFileSync(binary, `#!/bin/sh\n${script}\n`, { mode });
}

function assertRefused({ code, stdout, stderr }, reason) {
  assert.deepEqual([code, stdout], [2, ""]);
  assert.match(stderr, reason);
  assert.doesNotMatch(stderr, /^\s+at /m);
}

test("no package has a script, and each platform's is tied to it and to the launcher", () => {
  const [launcher, own] = ["mcp-smoke", OWN].map((name) => packages.get(name).manifest);
  assert.deepEqual([launcher.scripts, own.scripts], [undefined, undefined]);
  assert.deepEqual([own.os, own.cpu], [[process.platform], [process.arch]]);
  assert.deepEqual(Object.values(launcher.optionalDependencies), Array(4).fill(own.version));
});

test("npx fetches the launcher and its binary, and checks a server", async () => {
  const folder = project();
  fs.copyFileSync("server.js", join(folder, "server.js"));
  const check = await run(folder, "npx --yes mcp-smoke check -- node server.js");
  assert.equal(check.code, 0, check.stdout + check.stderr);
  assert.match(check.stdout, /1 passed/);
});

test("arguments, the three streams and the status pass through", async () => {
  fake(`printf '<%s>' "$@"; cat; echo said >&2; exit 37`);
  const input = "é\n".repeat(200_000);
  assert.deepEqual(await run(faked, `${LAUNCHER} --version 'a b' '' '$HOME' --`, input), {
    code: 37,
    signal: null,
    stdout: `<--version><a b><><$HOME><-->${input}`,
    stderr: "said\n",
  });
});

test("what npx was told to run is not passed on to a server's npx", async () => {
  fake('echo "<$npm_config_package$npm_config_call>"');
  for (const flags of ["--package mcp-smoke -- mcp-smoke", "--call mcp-smoke"]) {
    assert.equal((await run(faked, `npx ${flags}`)).stdout, "<>\n");
  }
});

test("the command to rerun a target names the launcher", async () => {
  fs.writeFileSync(join(real, "smoke.toml"), '[[server]]\nname = "ends"\nrun = "false"');
  const { code, stdout } = await run(real, `${LAUNCHER} smoke`);
  assert.equal(code, 1);
  assert.match(stdout, /rerun: .*\/\.bin\/mcp-smoke'? smoke ends/);
});

test("a terminal stays a terminal", async () => {
  fake("test -t 0 && test -t 1 && test -t 2");
  assert.equal((await run(faked, `script -qec ${LAUNCHER} /dev/null`)).code, 0);
  assert.equal((await run(faked, LAUNCHER)).code, 1);
});

for (const name of ["HUP", "INT", "QUIT", "TERM", "ALRM", "USR1", "USR2"]) {
  test(`${name} reaches the binary, and the launcher waits for its end`, async () => {
    fake(`trap 'sleep 0.2; exit 42' ${name}; echo ready; for _ in $(seq 200); do sleep 0.05; done`);
    const launcher = start(faked, LAUNCHER);
    await once(launcher.stdout, "data");
    launcher.kill(`SIG${name}`);
    assert.deepEqual(await once(launcher, "exit"), [42, null]);
  });
}

test("under nohup, a hang-up ends neither the launcher nor the binary", async () => {
  fake("kill -HUP $PPID $$; exit 42");
  assert.equal((await run(faked, `nohup ${LAUNCHER} </dev/null`)).code, 42);
});

test("a descriptor that an argument names reaches the binary", async () => {
  fake('echo three >"$1"; echo nine >"$2"');
  const { stdout } = await run(faked, `sh -c '${LAUNCHER} /dev/fd/3 /dev/fd/9 3>a 9>b; cat a b'`);
  assert.equal(stdout, "three\nnine\n");
});

test("the launcher ends by the signal that ended the binary", async () => {
  const endings = { TERM: [null, "SIGTERM"], KILL: [null, "SIGKILL"], PIPE: [141, null] };
  for (const [name, ending] of Object.entries(endings)) {
    fake(`kill -${name} $$`);
    const { code, signal } = await run(faked, LAUNCHER);
    assert.deepEqual([code, signal], ending);
  }
});

test("a run that is interrupted leaves no server behind", { timeout: 30_000 }, async () => {
  execFileSync("mkfifo", [join(real, "pid")]);
  const launcher = start(real, `${LAUNCHER} check -- sh -c 'echo $$ >pid; exec sleep 60'`);
  const server = Number(await fs.promises.readFile(join(real, "pid"), "utf8"));
  launcher.kill("SIGTERM");
  assert.deepEqual(await once(launcher, "exit"), [130, null]);
  assert.throws(() => process.kill(server, 0), { code: "ESRCH" });
});

test("a platform without a binary is named, and Windows is pointed to WSL", async () => {
  for (const [property, value, reason] of [
    ["platform", "win32", /not run on Windows.*WSL/],
    ["platform", "freebsd", /no binary for freebsd-.*linux-x64/],
    ["arch", "s390x", /no binary for linux-s390x/],
  ]) {
    const pretend = `Object.defineProperty(process, "${property}", { value: "${value}" });`;
    fs.writeFileSync(join(real, "pretend.cjs"), pretend);
    assertRefused(await run(real, `node --require ./pretend.cjs ${LAUNCHER}`), reason);
  }
});

test("without optional dependencies, the launcher's advice mends the install", async () => {
  const folder = project();
  fs.writeFileSync(join(folder, ".npmrc"), "omit=optional");
  await run(folder, "npm install mcp-smoke");
  assertRefused(await run(folder, LAUNCHER), new RegExp(`${OWN}.*\n.*--include=optional`));
  await run(folder, "npm install --include=optional");
  assert.equal((await run(folder, `${LAUNCHER} --version`)).code, 0);
});

test("a binary that cannot start is named", async () => {
  fake("", 0o644);
  assertRefused(await run(faked, LAUNCHER), /cannot start .*mcp-smoke: EACCES/);
});
