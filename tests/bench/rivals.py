"""One server, tested by us, by other testers and by the floor."""

import json
import shlex
import shutil
import tempfile
from collections.abc import Callable, Iterator

import install
from measure import Bench, Figure, in_turns, printing, ratio, require, require_verified, timed

FORECAST = 'get_forecast={"latitude": 38.5, "longitude": -121.5}'


def listing_two_tools(report: str) -> None:
    checks = json.loads(report)["targets"][0]["checks"]
    is_listed = any(check["message"] == "2 tools" for check in checks)
    require(is_listed, "list two tools", report)


def inspecting(server: list[str]) -> Callable[[], float]:
    # The Inspector would take the server's own flags for its own.
    argv = [*install.inspector(), "--cli", *server, "--", "--method", "tools/list"]
    return lambda: timed(argv, printing('"inputSchema"', times=2))


def verifying_two_tools(report: str) -> None:
    require_verified(report, 1, 2)


def race(bench: Bench, server: list[str], rounds: int, calls: list[str]) -> dict[str, list[float]]:
    check = verifying_two_tools
    audit = ["audit", "--server", shlex.join(server)]
    audited = printing("2 tools tested, 2 healthy")
    launcher = install.VENV / "bin/mcp-assert"
    inner = next(install.VENV.glob("lib/*/site-packages/mcp_assert/bin/mcp-assert"))
    return in_turns(
        bench.rounds(rounds),
        {
            "floor": lambda: timed([*install.FLOOR, *calls, "--", *server], printing("^2 tools")),
            "ours": lambda: timed(bench.command("check", "--", *server), check),
            "assert": lambda: timed([str(launcher), *audit], audited),
            "inner": lambda: timed([str(inner), *audit], audited),
            "inspector": inspecting(server),
        },
    )


def to_the_floor(server: str, seconds: dict[str, list[float]], target: float) -> Iterator[Figure]:
    yield ratio(f"`check` / floor, on {server}", seconds["ours"], seconds["floor"], at_most=target)
    for key, name in [
        ("assert", "`mcp-assert audit`"),
        ("inner", "mcp-assert's Go binary alone"),
        ("inspector", "Inspector"),
    ]:
        yield ratio(f"{name} / floor, on {server}", seconds[key], seconds["floor"])


def time_server(bench: Bench) -> Iterator[Figure]:
    server = [str(install.VENV / "bin/mcp-server-time")]
    zones = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Europe/London"}
    calls = ['get_current_time={"timezone": "UTC"}', f"convert_time={json.dumps(zones)}"]
    yield from to_the_floor("`mcp-server-time`", race(bench, server, 21, calls), 1.05)


def sandbox(bench: Bench) -> Iterator[Figure]:
    def checking(*flags: str) -> Callable[[], float]:
        argv = bench.command("check", *flags, "--", str(install.VENV / "bin/mcp-server-time"))
        return lambda: timed(argv, verifying_two_tools)

    with tempfile.TemporaryDirectory() as scratch:
        # Like an install by uv, this copy has no bytecode, and it runs only in the sandbox.
        packages = next(install.VENV.glob("lib/*/site-packages"))
        unwanted = shutil.ignore_patterns("__pycache__", "mcp_assert", "pip")
        copy = shutil.copytree(packages, f"{scratch}/packages", ignore=unwanted)
        contenders = {
            "free": checking(),
            "confined": checking("--sandbox"),
            "uncompiled": checking("--sandbox", f"--env=PYTHONPATH={copy}"),
        }
        seconds = in_turns(bench.rounds(15), contenders)
    what = "`check --sandbox` / `check`, on `mcp-server-time`"
    yield ratio(what, seconds["confined"], seconds["free"], at_most=1.1)
    what = "The same, on a copy that has never run outside the sandbox"
    yield ratio(what, seconds["uncompiled"], seconds["free"], at_most=1.1)


def healthy(bench: Bench) -> Iterator[Figure]:
    server = [*install.CASES, "healthy"]
    seconds = race(bench, server, 20, ['get_alerts={"state": "CA"}', FORECAST])
    yield from to_the_floor("`healthy`", seconds, 1.0)
    what = "`check` / `mcp-assert audit`, on `healthy`"
    yield ratio(what, seconds["ours"], seconds["assert"], at_most=0.8)
