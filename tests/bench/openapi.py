"""What GitHub's 13 MB OpenAPI description costs a run of a published server."""

import json
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from install import HOME, run
from measure import Bench, Figure, Json, footprint, in_turns, printing, ratio, require, timed

PACKAGES = ["@octokit/openapi@24.0.0", "@modelcontextprotocol/server-github@2025.4.8"]
FOLDER = HOME / "openapi"
DESCRIPTION = FOLDER / "node_modules/@octokit/openapi/generated/api.github.com.json"
SERVER = ["node", str(FOLDER / "node_modules/@modelcontextprotocol/server-github/dist/index.js")]
HELLO = {"protocolVersion": "2024-11-05", "capabilities": {}}
OPENING = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {**HELLO, "clientInfo": {"name": "bench", "version": "1"}},
}


def install() -> None:
    if not DESCRIPTION.exists():
        quietly = ["--no-audit", "--no-fund", "--ignore-scripts", "--loglevel=error"]
        run("npm", "install", "--prefix", FOLDER, *quietly, *PACKAGES)


def smoke(bench: Bench, name: str, description: Path) -> list[str]:
    """A run that calls one tool, which makes one request."""
    config = FOLDER / f"{name}.toml"
    config.write_text(
        f'[upstream.github]\nurl = "https://api.github.com"\n'
        f"openapi = {json.dumps(str(description))}\n"
        f'[[server]]\nname = "github"\nbuild = []\nrun = {json.dumps(SERVER)}\n'
        'upstream = "github"\ncall = "structured"\n'
        'args.get_issue = { owner = "a", repo = "b", issue_number = 1 }\n'
    )
    return bench.command("smoke", "--config", str(config))


def verified(report: str) -> None:
    require(json.loads(report)["summary"]["tools_verified"] == 1, "verify its tool", report)


def large_description(bench: Bench) -> Iterator[Figure]:
    small, huge = FOLDER / "small.json", FOLDER / "huge.json"
    path = "/repos/{owner}/{repo}/issues/{issue_number}"
    operation: Json = {"responses": {"200": {"content": {"application/json": {"example": {}}}}}}
    small.write_text(json.dumps({"openapi": "3.0.3", "paths": {path: {"get": operation}}}))
    with_large, with_small = smoke(bench, "large", DESCRIPTION), smoke(bench, "small", small)
    seconds = in_turns(
        bench.rounds(15),
        {
            "large": lambda: timed(with_large, verified),
            "small": lambda: timed(with_small, verified),
            "server": lambda: timed(SERVER, printing("serverInfo"), json.dumps(OPENING) + "\n"),
        },
    )
    added = [a - b for a, b in zip(seconds["large"], seconds["small"], strict=True)]
    what = "A 13 MB OpenAPI description"
    yield ratio(f"{what}: added time / the server's start-up", added, seconds["server"], at_most=1)
    mib = footprint(with_large).peak_mib - footprint(with_small).peak_mib
    yield Figure(f"{what}: added memory", mib, "MiB", at_most=300)

    with huge.open("wb") as file:
        file.truncate(1 << 30)
    started = time.perf_counter()
    done = subprocess.run(smoke(bench, "huge", huge), capture_output=True, text=True, check=False)
    taken = time.perf_counter() - started
    huge.unlink()
    require("larger than the limit" in done.stdout, "refuse the description", done)
    what = "Refusing a 1 GiB description / the server's start-up"
    yield ratio(what, [taken], seconds["server"][:1], at_most=1)
