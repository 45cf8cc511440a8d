"""The scripted HTTP server behind a login of its own, or behind the issuer in $ISSUER."""

import base64
import hashlib
import json
import os
import sys
import time
from urllib.parse import parse_qsl, urlencode
from urllib.request import ProxyHandler, build_opener

from scripted_http import Http

RESOURCE_PATH = "/.well-known/oauth-protected-resource/mcp"


def decoded(text):
    return base64.urlsafe_b64decode(text + "==")


def fetch(url, form=None):
    return json.load(build_opener(ProxyHandler({})).open(url, form and urlencode(form).encode()))


class Protected(Http):
    base = f"http://127.0.0.1:{sys.argv[-1]}"
    issuer = base + "/login"
    secret = "a-registered-secret"

    def __init__(self):
        self.tokens, self.asked, self.grants = {}, [], []

    def challenge(self):
        return f'Bearer resource_metadata="{self.base}{RESOURCE_PATH}"'

    def resource(self):
        about = {"authorization_servers": [self.issuer], "scopes_supported": ["read"]}
        return {"resource": self.base + "/mcp"} | about

    def metadata(self):
        names = ("authorization", "token", "registration")
        return {f"{name}_endpoint": f"{self.issuer}/{name}" for name in names} | {
            "issuer": self.issuer,
            "response_types_supported": ["code"],
            "code_challenge_methods_supported": ["S256"],
        }

    def documents(self):
        own = "/.well-known/oauth-authorization-server/login"
        return {RESOURCE_PATH: self.resource(), own: self.metadata()}

    def get(self, http):
        path, _, query = http.path.partition("?")
        if path.endswith("/authorization"):
            self.asked.append(dict(parse_qsl(query)))
            return self.authorize(http, self.asked[-1])
        found = self.documents().get(path)
        http.respond(200, found) if found else http.respond(405 if path == "/mcp" else 404)

    def consent(self, asked):
        return {"code": "a-one-time-code", "state": asked["state"], "iss": self.issuer}

    def authorize(self, http, asked):
        http.respond(302, Location=f"{asked['redirect_uri']}?{urlencode(self.consent(asked))}")

    def register(self, http):
        http.respond(201, {"client_id": "me", "client_secret": self.secret})

    def grant(self, http, form):
        basic = base64.b64encode(f"me:{self.secret}".encode()).decode()
        if http.headers["Authorization"] != f"Basic {basic}":
            return http.respond(401, {"error": "invalid_client"})
        assert form["resource"] == self.base + "/mcp"
        if form["grant_type"] == "authorization_code":
            digest = hashlib.sha256(form["code_verifier"].encode()).digest()
            assert digest == decoded(self.asked[-1]["code_challenge"])
        self.grants.append(form["grant_type"])
        token = f"an-access-token-{len(self.grants)}"
        self.tokens[token] = (form.get("scope") or self.asked[-1]["scope"]).split()
        tokens = {"access_token": token, "refresh_token": "a-refresh-token"}
        http.respond(200, tokens | {"token_type": "Bearer"})

    def scopes(self, token):
        """Those of a valid token."""
        return self.tokens.get(token)

    def needs(self, body):
        return ["read"]

    def post(self, http, body):
        if http.path.endswith("/registration"):
            return self.register(http)
        if http.path.endswith("/token"):
            return self.grant(http, dict(parse_qsl(body.decode())))
        token = (http.headers["Authorization"] or "").removeprefix("Bearer ")
        scopes, needed = self.scopes(token), self.needs(body)
        if needed and scopes is None:
            headers = {"WWW_Authenticate": self.challenge()} if self.challenge() else {}
            return http.respond(401, f"refused {token}".encode(), **headers)
        if missing := " ".join(it for it in needed if it not in scopes):
            challenge = f'Bearer error="insufficient_scope", scope="{missing}"'
            return http.respond(403, f"refused {token}".encode(), WWW_Authenticate=challenge)
        super().post(http, body)


class Trusting(Protected):
    issuer = os.environ.get("ISSUER")

    def endpoint(self, name):
        return fetch(f"{self.issuer}/.well-known/openid-configuration")[name]

    def is_signed(self, text, signature):
        key = fetch(self.endpoint("jwks_uri"))["keys"][0]
        signature, e, n = (
            int.from_bytes(decoded(it), "big") for it in (signature, key["e"], key["n"])
        )
        return (
            pow(signature, e, n)
            .to_bytes(256, "big")
            .endswith(hashlib.sha256(text.encode()).digest())
        )

    def claims(self, token):
        text, _, signature = token.rpartition(".")
        if text and self.is_signed(text, signature):
            return json.loads(decoded(text.split(".")[1]))

    def is_valid(self, claims):
        is_ours = (claims["iss"], claims["aud"]) == (self.issuer, self.base + "/mcp")
        return is_ours and claims["exp"] > time.time()

    def scopes(self, token):
        claims = self.claims(token)
        return claims["scope"].split() if claims and self.is_valid(claims) else None
