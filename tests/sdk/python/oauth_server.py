"""A server on the SDK's token verification. Usage: oauth_server.py PORT ISSUER strict|lax"""

import sys

import jwt
from mcp.server import MCPServer
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings

port, issuer, care = sys.argv[1:]
keys = jwt.PyJWKClient(f"{issuer}/.well-known/jwks.json")


class Verifier:
    async def verify_token(self, token: str) -> AccessToken | None:
        try:
            key = keys.get_signing_key_from_jwt(token)
            claims = jwt.decode(token, key, ["RS256"], {"verify_aud": False}, issuer=issuer)
        except jwt.PyJWTError:
            return None
        return AccessToken(
            token=token,
            client_id=claims["client_id"],
            scopes=claims["scope"].split(),
            resource=claims["aud"],
        )


settings = AuthSettings(
    issuer_url=issuer,
    resource_server_url=f"http://127.0.0.1:{port}/mcp",
    required_scopes=["regions:read"],
    validate_token_resource=care == "strict",
)
server = MCPServer("oauth-server", version="1.0.0", token_verifier=Verifier(), auth=settings)


@server.tool()
def count_regions() -> int:
    """Count the regions."""
    return 2


server.run("streamable-http", host="127.0.0.1", port=int(port))
