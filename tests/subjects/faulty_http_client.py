"""A Streamable HTTP client that lists and calls. Usage: faulty_http_client.py URL ERA [FAULT]

A fault is the name of a header to leave out, `Header=value`, `json-only` or `get-first`.
"""

import json
import sys
import urllib.error
import urllib.request

from scripted import META, MODERN

url, era, fault = [*sys.argv[1:], ""][:3]
session = {}


def post(method, params, mirrored=None):
    is_request = not method.startswith("notifications/")
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    if era == "modern":
        params["_meta"] = {META + "protocolVersion": MODERN, META + "clientCapabilities": {}}
        headers |= {"MCP-Protocol-Version": MODERN, "Mcp-Method": method} | (mirrored or {})
    name, _, value = fault.partition("=")
    headers = {k: v for k, v in (headers | session).items() if k != name}
    headers |= {name: value} if value else {}
    message = {"jsonrpc": "2.0", "method": method, "params": params}
    message |= {"id": f"{method} {params.get('cursor')}"} if is_request else {}
    request = urllib.request.Request(url, json.dumps(message).encode(), headers)
    with urllib.request.urlopen(request) as response:
        body = response.read().decode()
    if "Mcp-Session-Id" in response.headers:
        session["Mcp-Session-Id"] = response.headers["Mcp-Session-Id"]
        session["MCP-Protocol-Version"] = "2025-11-25"
    if response.headers["Content-Type"] == "text/event-stream" and fault != "json-only":
        body = body.split("data: ")[-1]
    return json.loads(body)["result"] if is_request else None


if fault == "get-first":
    urllib.request.urlopen(url)
if era == "modern":
    try:
        post("server/discover", {})
    except urllib.error.HTTPError as error:
        if json.load(error)["error"]["code"] != -32602:
            raise
        era = "legacy"
if era == "legacy":
    info = {"name": "lister", "version": "1"}
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info}
    if post("initialize", hello)["protocolVersion"] != "2025-11-25":
        sys.exit("unknown revision")
    post("notifications/initialized", {})
page = post("tools/list", {})
while "nextCursor" in page:
    page = post("tools/list", {"cursor": page["nextCursor"]})
mirrored = {"Mcp-Name": "get_note", "Mcp-Param-Topic": "=?base64?bWFyw6ll?="}
post("tools/call", {"name": "get_note", "arguments": {"topic": "marée"}}, mirrored)
