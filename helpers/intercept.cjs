// Preloaded into Node, whose fetch, http and https ignore the proxy variables. It turns
// connections to a declared upstream to a loopback port, and leaves TLS and its checks alone.

const diagnostics = require("node:diagnostics_channel");
const net = require("node:net");

const LOOPBACK = "127.0.0.1";

/** @type {{proxyPort?: number, ports?: Record<string, number | null>, refuseOthers?: boolean, guessPort?: number}} */
const settings = JSON.parse(process.env.MCP_SMOKE_INTERCEPT ?? "{}");

/** @type {(host: string, port: string | number) => string} */
const authorityOf = (host, port) =>
  `${net.isIPv6(host) ? `[${host}]` : host}:${port}`.toLowerCase();

/** @type {(authority: string) => boolean} */
const isLoopback = (authority) =>
  /^((.+\.)?localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1?\]):\d+$/.test(authority);

// Only HTTP is refused, as in other runtimes: a database is left to the sandbox, if there is one.
const fetched = new Set();
diagnostics.subscribe("undici:client:beforeConnect", (/** @type {any} */ { connectParams }) => {
  fetched.add(authorityOf(connectParams.hostname, connectParams.port));
});

/** @type {(options: any, authority: string) => boolean} */
const isHttp = (options, authority) =>
  /:(80|443)$/.test(authority) || "_agentKey" in options || fetched.has(authority);

/**
 * A name lookup that fails, after the proxy has had the chance to name the host.
 * @type {(authority: string) => (name: string, options: unknown, done: Function) => void}
 */
const refusal = (authority) => (_name, _options, done) => {
  const error = new Error(`connect ECONNREFUSED ${authority}, which is not a declared upstream`);
  const proxy = net.connect({ host: LOOPBACK, port: settings.proxyPort ?? 0 });
  proxy.write(`CONNECT ${authority} HTTP/1.1\r\nHost: ${authority}\r\n\r\n`);
  proxy.on("data", () => proxy.destroy());
  proxy.on("error", () => proxy.destroy());
  proxy.on("close", () => done(Object.assign(error, { code: "ECONNREFUSED" })));
};

/** @type {(options: any) => object | undefined} */
function redirected(options) {
  if (!options?.port || options.path) {
    return undefined;
  }
  const authority = authorityOf(options.host || "localhost", options.port);
  const port = settings.ports?.[authority];
  if (port) {
    return { ...options, host: LOOPBACK, port, family: 4 };
  }
  const isOtherApi = settings.refuseOthers && !isLoopback(authority) && isHttp(options, authority);
  if (port === undefined && isOtherApi) {
    if (settings.guessPort) {
      return { ...options, host: LOOPBACK, port: settings.guessPort, family: 4 };
    }
    // An address would not be looked up.
    return { ...options, host: "refused.invalid", lookup: refusal(authority) };
  }
  return undefined;
}

const connect = net.Socket.prototype.connect;

/** @type {(this: net.Socket, ...args: any[]) => net.Socket} */
net.Socket.prototype.connect = function (...args) {
  // net.connect hands over its arguments as one list.
  const given = Array.isArray(args[0]) ? args[0] : args;
  const host = typeof given[1] === "string" ? given[1] : undefined;
  const options =
    typeof given[0] !== "object" && Number(given[0]) > 0 ? { port: given[0], host } : given[0];
  const listener = given.find((it) => typeof it === "function");
  const changed = redirected(options);
  return Reflect.apply(connect, this, changed ? [changed, listener] : args);
};

if (process.env.MCP_SMOKE_READS) {
  require("./reads.cjs");
}
