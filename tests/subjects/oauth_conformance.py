"""Runs `check --oauth` as the conformance suite's client. Usage: oauth_conformance.py URL"""

import json
import os
import sys

context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
flags = ["--oauth"]
if "client_secret" in context:
    # The scenario has registered this client out of band.
    flags += ["--oauth-client", "{client_id}:{client_secret}".format(**context)]
elif os.environ["MCP_CONFORMANCE_SCENARIO"] == "auth/basic-cimd":
    # The suite expects this very id, and nobody fetches it.
    flags += ["--oauth-client", "https://conformance-test.local/client-metadata.json"]
binary = os.environ["MCP_SMOKE"]
os.execv(binary, [binary, "check", "--strict", "--call", "all", *flags, "--url", sys.argv[1]])
