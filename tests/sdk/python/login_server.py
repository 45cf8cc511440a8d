"""A server that is its own issuer, on the SDK's routes. Usage: login_server.py PORT"""

import secrets
import sys
import time

from mcp.server import MCPServer
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.shared.auth import OAuthToken

port = int(sys.argv[1])
base = f"http://127.0.0.1:{port}"
clients, codes, tokens, refresh_tokens, grants = {}, {}, {}, {}, []


def grant(kind, client, scopes):
    """Revokes all earlier tokens."""
    grants.append(kind)
    access, refresh = secrets.token_hex(), secrets.token_hex()
    owner = {"client_id": client.client_id, "scopes": scopes, "resource": f"{base}/mcp"}
    tokens.clear()
    refresh_tokens.clear()
    tokens[access] = AccessToken(token=access, **owner)
    refresh_tokens[refresh] = RefreshToken(token=refresh, **owner)
    return OAuthToken(access_token=access, refresh_token=refresh)


class Provider:
    async def register_client(self, client):
        clients[client.client_id] = client

    async def get_client(self, client_id):
        return clients.get(client_id)

    async def authorize(self, client, params):
        code = secrets.token_hex()
        about = {"code": code, "client_id": client.client_id, "expires_at": time.time() + 600}
        codes[code] = AuthorizationCode(**params.model_dump() | about)
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return codes.pop(code, None)

    async def exchange_authorization_code(self, client, code):
        return grant("code", client, code.scopes)

    async def load_refresh_token(self, client, token):
        return refresh_tokens.get(token)

    async def exchange_refresh_token(self, client, token, scopes):
        return grant("refresh", client, scopes)

    async def load_access_token(self, token):
        return tokens.get(token)


settings = AuthSettings(
    issuer_url=base,
    resource_server_url=f"{base}/mcp",
    required_scopes=["regions:read"],
    validate_token_resource=True,
    # With no default scopes, a client may ask only for those that it has registered.
    client_registration_options=ClientRegistrationOptions(enabled=True),
)
server = MCPServer("login-server", version="1.0.0", auth_server_provider=Provider(), auth=settings)


@server.tool()
def get_grants() -> str:
    """Get the kinds of grant so far. The first token then expires."""
    if len(grants) == 1:
        tokens.clear()
    return " ".join(grants)


server.run("streamable-http", host="127.0.0.1", port=port)
