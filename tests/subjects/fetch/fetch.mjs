// Prints one line for each URL: its body, or `error`. The first argument chooses the client.

import http from "node:http";
import http2 from "node:http2";
import https from "node:https";
import net from "node:net";
import { text } from "node:stream/consumers";

const get = (url, options) =>
  new Promise((resolve, reject) => {
    const client = url.startsWith("https:") ? https : http;
    client.get(url, options, (response) => resolve(text(response))).on("error", reject);
  });

const connect = ({ port, hostname }) =>
  new Promise((resolve, reject) => {
    const socket = new net.Socket().on("error", reject);
    socket.connect(port || 443, hostname, () => resolve(socket.destroy() && "connected"));
  });

const getByHttp2 = ({ origin, pathname }) =>
  new Promise((resolve, reject) => {
    const session = http2.connect(origin).on("error", reject);
    const request = session.request({ ":path": pathname }).on("error", reject);
    request.on("response", () => resolve(text(request).finally(() => session.close())));
  });

const clients = {
  http2: (url) => getByHttp2(new URL(url)),
  net: (url) => connect(new URL(url)),
  fetch: async (url) => (await fetch(url)).text(),
  https: (url) => get(url, {}),
  "own-roots": (url) => get(url, { ca: [] }),
};

const [client, ...urls] = process.argv.slice(2);
for (const url of urls) {
  try {
    console.log(await clients[client](url));
  } catch (error) {
    console.error(error);
    console.log("error");
  }
}
