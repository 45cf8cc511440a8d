"""A Streamable HTTP client that lists and calls. Usage: faulty_http_client.py URL ERA [FAULT]

A fault is the name of a header to leave out, `Header=value`, or a word that the code looks for.
"""

import base64
import hashlib
import http.client
import itertools
import json
import re
import sys
import time
from urllib.parse import parse_qs, urlencode, urlsplit

from scripted import META, MODERN

url, era, fault = [*sys.argv[1:], ""][:3]
session, login, ids = {}, {}, itertools.count(1)


class HttpError(Exception):
    def __init__(self, response):
        self.status, self.body = response.status, response.read().decode()
        super().__init__(f"{self.status} {self.body}")


def fetch(method, address, body=None, headers=None):
    parts = urlsplit(address)
    connection = http.client.HTTPConnection(parts.netloc)
    connection.request(method, f"{parts.path}?{parts.query}".rstrip("?"), body, headers or {})
    return connection.getresponse()


def fetch_json(*request):
    response = fetch(*request)
    if response.status >= 400:
        raise HttpError(response)
    return json.load(response)


def log_in(challenge):
    resource = fetch_json("GET", re.search(r'resource_metadata="(.*?)"', challenge)[1])
    issuer = resource["authorization_servers"][0]
    issuer = fetch_json("GET", f"{issuer}/.well-known/oauth-authorization-server")
    if fault == "waits-for-a-user":
        time.sleep(60)
    back, verifier = "http://127.0.0.1/back", "v" * 43
    client = fetch_json(
        "POST", issuer["registration_endpoint"], json.dumps({"redirect_uris": [back]})
    )
    common = {"client_id": client["client_id"], "redirect_uri": back}
    common |= {} if fault == "no-resource" else {"resource": url}
    digest = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=")
    pkce = {} if fault == "no-pkce" else {"code_challenge": digest, "code_challenge_method": "S256"}
    query = urlencode(common | pkce | {"response_type": "code"})
    location = fetch("GET", f"{issuer['authorization_endpoint']}?{query}").headers["Location"]
    code = parse_qs(urlsplit(location).query)["code"][0]
    verifier += "x" if fault == "wrong-verifier" else ""
    grant = {"grant_type": "authorization_code", "code": code, "code_verifier": verifier}
    token = fetch_json("POST", issuer["token_endpoint"], urlencode(common | grant))["access_token"]
    name = "Token" if fault == "keeps-its-token" else "Authorization"
    login[name] = token if fault == "no-scheme" else f"Bearer {token}"


def events(response):
    data, name = [], "message" if fault != "named-events-only" else ""
    for line in response:
        field, _, value = (
            line.decode().rstrip("\n" if fault == "lf-only" else "\r\n").partition(":")
        )
        if field == "data":
            data = [*([] if fault == "one-data-line" else data), value.strip()]
        elif field == "event":
            name = value.strip()
        elif line in (b"\n", b"\r\n") and not field:
            if name == "message" and (any(data) or data and fault == "parses-empty-data"):
                yield json.loads("\n".join(data))
            data = []


def post(message, mirrored=None):
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    if era == "modern":
        headers |= {"MCP-Protocol-Version": MODERN, "Mcp-Method": message["method"]}
        headers |= mirrored or {}
    name, _, value = fault.partition("=")
    headers = {k: v for k, v in (headers | session | login).items() if k != name}
    headers |= {name: value} if value else {}
    response = fetch("POST", url, json.dumps({"jsonrpc": "2.0"} | message), headers)
    if response.status == 401 and fault == "waits-at-401":
        time.sleep(60)
    if response.status == 401 and not login and fault != "no-oauth":
        log_in(response.headers["WWW-Authenticate"])
        return post(message, mirrored)
    if response.status >= 400:
        raise HttpError(response)
    return response


def ask(method, params, mirrored=None):
    if era == "modern":
        params["_meta"] = {META + "protocolVersion": MODERN, META + "clientCapabilities": {}}
    response = post({"id": next(ids), "method": method, "params": params}, mirrored)
    if "Mcp-Session-Id" in response.headers:
        session["Mcp-Session-Id"] = response.headers["Mcp-Session-Id"]
    if "text/event-stream" not in response.headers["Content-Type"] or fault == "json-only":
        return json.load(response)["result"]
    for message in events(response):
        if "method" not in message:
            return message["result"]
        if "id" in message:
            post({"id": message["id"], "result": {}})
    sys.exit("the stream ended with no reply")


def handshake():
    info = {"name": "lister", "version": "1"}
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info}
    if ask("initialize", hello)["protocolVersion"] != "2025-11-25":
        sys.exit("unknown revision")
    session["MCP-Protocol-Version"] = "2025-11-25"
    post({"method": "notifications/initialized"})


if fault == "get-first":
    raise HttpError(fetch("GET", url))
if era == "modern":
    try:
        ask("server/discover", {})
    except HttpError as error:
        if error.status != 400 or "-32020" in error.body:
            raise
        era = "legacy"
if era == "legacy":
    handshake()
try:
    page = ask("tools/list", {})
except HttpError as error:
    if error.status != 404 or fault == "ends-with-its-session":
        raise
    if fault not in ("keeps-its-session", "reopens-with-old-id"):
        session.clear()
    if fault != "keeps-its-session":
        handshake()
    page = ask("tools/list", {})
tools = page["tools"]
while "nextCursor" in page:
    page = ask("tools/list", {"cursor": page["nextCursor"]})
if tools[0]["name"] == "get_note":
    mirrored = {"Mcp-Name": "get_note", "Mcp-Param-Topic": "=?base64?bWFyw6ll?="}
    ask("tools/call", {"name": "get_note", "arguments": {"topic": "marée"}}, mirrored)
