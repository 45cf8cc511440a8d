// A server on the SDK's bearer authentication. Usage: oauth_server.mjs PORT ISSUER strict|lax

import { createServer } from "node:http";
import { localhostOriginValidation, toNodeHandler } from "@modelcontextprotocol/node";
import {
  createMcpHandler,
  getOAuthProtectedResourceMetadataUrl,
  McpServer,
  OAuthError,
  oauthMetadataResponse,
  requireBearerAuth,
} from "@modelcontextprotocol/server";
import { createRemoteJWKSet, jwtVerify } from "jose";

const [port, issuer, care] = process.argv.slice(2);
const resourceServerUrl = new URL(`http://127.0.0.1:${port}/mcp`);
const oauthMetadata = await (await fetch(`${issuer}/.well-known/openid-configuration`)).json();
const keys = createRemoteJWKSet(new URL(oauthMetadata.jwks_uri));
const audience = care === "strict" ? resourceServerUrl.href : undefined;

async function verifyAccessToken(token) {
  const { payload } = await jwtVerify(token, keys, { issuer, audience }).catch((error) => {
    throw new OAuthError("invalid_token", error.code);
  });
  const scopes = payload.scope.split(" ");
  return { token, clientId: payload.client_id, scopes, expiresAt: payload.exp };
}

const authenticate = requireBearerAuth({
  verifier: { verifyAccessToken },
  requiredScopes: ["regions:read"],
  resourceMetadataUrl: getOAuthProtectedResourceMetadataUrl(resourceServerUrl),
});

const handler = createMcpHandler(() => {
  const server = new McpServer({ name: "oauth-server", version: "1.0.0" });
  server.registerTool("count_regions", { description: "Count the regions." }, () => ({
    content: [{ type: "text", text: "2" }],
  }));
  return server;
});

async function route(request) {
  const metadata = oauthMetadataResponse(request, { oauthMetadata, resourceServerUrl });
  if (metadata) return metadata;
  const authInfo = await authenticate(request);
  return authInfo instanceof Response ? authInfo : handler.fetch(request, { authInfo });
}

const serve = toNodeHandler({ fetch: route });
const allows = localhostOriginValidation();
createServer((request, response) => {
  if (allows(request, response)) serve(request, response);
}).listen(Number(port), "127.0.0.1");
