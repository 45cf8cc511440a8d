"""The repository's own examples: `check`, an unchanged `smoke`, and `serve`."""

import json
import os
import shlex
import subprocess
import time
from collections.abc import Iterator
from statistics import median

from install import FLOOR, HOME, ROOT
from measure import (
    Bench,
    Figure,
    Json,
    footprint,
    in_turns,
    printing,
    ratio,
    require,
    require_verified,
    timed,
)
from rivals import inspecting, listing_two_tools

SCRIPTS = {"weather-server-python": "weather.py", "client-python": "client.py"}
TOOLS = ["get_alerts", "get_forecast"]
LANGUAGES = ["python", "typescript", "rust", "go"]


def started_by(example: str) -> list[str]:
    """The command that `smoke` has built for a folder of examples/."""
    records = (ROOT / ".mcp-smoke/builds").glob(f"{example}-*/record.json")
    made = json.loads(max(records, key=os.path.getmtime).read_text())["made"]
    if example in SCRIPTS:
        return [f"{made['path'][0]}/python", str(ROOT / "examples" / example / SCRIPTS[example])]
    (command,) = made["programs"].values()
    return list(command)


def go_server(bench: Bench) -> Iterator[Figure]:
    server = started_by("weather-server-go")
    # There is no network here, so its calls fail at once and count as an outage.
    ours = bench.command("check", "--", *server)
    seconds = in_turns(
        bench.rounds(10),
        {"ours": lambda: timed(ours, listing_two_tools), "inspector": inspecting(server)},
    )
    what = "Inspector / `check`, on the Go example"
    yield ratio(what, seconds["inspector"], seconds["ours"], at_least=20)
    held = footprint(ours)
    listing_two_tools(held.report)
    yield Figure("Peak memory of that `check`", held.peak_mib, "MiB", at_most=20)


def bare_runs(bench: Bench) -> str:
    """The floor on each server, and each client on the mock, a line each in the config's order."""
    mock = HOME / "mock"
    mock.write_text(f"#!/bin/sh\nexec {shlex.quote(bench.binary)} mock\n")
    mock.chmod(0o755)
    servers = [[*FLOOR, "--", *started_by(f"weather-server-{lang}")] for lang in LANGUAGES]
    # Each server has a second process, for the test in smoke.toml.
    servers = [argv for argv in servers for _ in range(2)]
    clients = [[*started_by(f"client-{lang}"), str(mock)] for lang in LANGUAGES]
    return "".join(shlex.join(argv) + "\n" for argv in servers + clients)


def unchanged_smoke(bench: Bench) -> Iterator[Figure]:
    jobs = str(len(os.sched_getaffinity(0)))
    lines = bare_runs(bench)
    xargs = ["xargs", "-P", jobs, "-L", "1", "env", "ANTHROPIC_API_KEY="]

    def built_nothing(report: str) -> None:
        cached = [target["build_cached"] for target in json.loads(report)["targets"]]
        require(cached == [True] * 8, "find eight builds unchanged", report)

    def passed_unbuilt(report: str) -> None:
        built_nothing(report)
        require_verified(report, 8, 8)

    seconds = in_turns(
        bench.rounds(40),
        {
            "ours": lambda: timed(bench.command("smoke", "-j", jobs), passed_unbuilt),
            "bare": lambda: timed(xargs, printing("2 tools|get_note", times=12), stdin=lines),
            "deciding": lambda: timed(bench.command("smoke", "--build-only"), built_nothing),
        },
    )
    what = f"Unchanged `smoke` / the bare runs, {jobs} at a time"
    yield ratio(what, seconds["ours"], seconds["bare"], at_most=1.1)
    what = "Deciding that nothing needs building"
    yield Figure(what, median(seconds["deciding"]) * 1000, "ms", at_most=50)


def warm_serve(bench: Bench) -> Iterator[Figure]:
    pipe = subprocess.PIPE
    meta = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    with subprocess.Popen([bench.binary, "serve"], cwd=ROOT, stdin=pipe, stdout=pipe) as serve:

        def run(number: int, *, cold: bool, is_warm: bool) -> float:
            assert serve.stdin and serve.stdout
            arguments = {"names": ["weather-python"], "tools": TOOLS, "cold": cold}
            params = {"name": "run", "arguments": arguments, "_meta": meta}
            request = {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}
            started = time.perf_counter()
            serve.stdin.write(json.dumps(request).encode() + b"\n")
            serve.stdin.flush()
            reply: Json = json.loads(serve.stdout.readline())
            seconds = time.perf_counter() - started
            verdict = reply["result"]["structuredContent"]
            require_verified(json.dumps(verdict), 1, 2)
            require(verdict["targets"][0]["warm"] == is_warm, f"have warm={is_warm}", verdict)
            return seconds

        colds, warms = [], []
        for turn in range(bench.rounds(5)):
            colds.append(run(3 * turn + 1, cold=True, is_warm=False))
            run(3 * turn + 2, cold=False, is_warm=False)
            warms.append(run(3 * turn + 3, cold=False, is_warm=True))
    yield ratio("Cold / warm `serve` run of the Python example", colds, warms, at_least=10)
