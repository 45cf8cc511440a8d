"""Many tools, many targets and a busy machine."""

import contextlib
import json
import os
import subprocess
from collections.abc import Callable, Iterator
from statistics import median

from install import CASES, HERE, HOME, PYTHON, ROOT
from measure import Bench, Figure, Footprint, footprint, ratio, require, require_verified
from own_examples import LANGUAGES

GROWTH = 12
STEADY_CASES = {
    "healthy": "pass",
    "legacy-only": "pass",
    "upstream-down": "skip",
    "exits-on-probe": "warn",
    "wrapped-array": "fail",
    "banner": "fail",
    "dies-in-call": "fail",
}


def config_of(name: str, cases: dict[str, str]) -> str:
    """Writes a config whose targets play these cases."""
    path = HOME / name / "smoke.toml"
    path.parent.mkdir(parents=True, exist_ok=True)
    tables = (
        f'[[server]]\nname = "{target}"\nrun = {json.dumps([*CASES, case])}\n'
        for target, case in cases.items()
    )
    path.write_text("\n".join(tables))
    return str(path)


def growth(noun: str, few: int, rounds: int, run: Callable[[int], Footprint]) -> Iterator[Figure]:
    small, large = zip(*((run(few), run(few * 10)) for _ in range(rounds)), strict=True)
    what = f"{few * 10:,} / {few:,} {noun}"
    seconds = [[held.seconds for held in runs] for runs in (large, small)]
    yield ratio(f"{what}: time", seconds[0], seconds[1], at_most=GROWTH)
    more, less = (median(held.peak_mib for held in runs) for runs in (large, small))
    beside = f"{more:.1f} MiB / {less:.1f} MiB"
    yield Figure(f"{what}: peak memory", more / less, beside=beside, at_most=GROWTH)
    more, less = (max(held.last_descriptors for held in runs) for runs in (large, small))
    peak = max(held.peak_descriptors for held in large)
    beside = f"{more} − {less}; at most {peak} meanwhile"
    yield Figure(f"{what}: more descriptors open at the end", more - less, "", beside, at_most=0)


def many_tools(bench: Bench) -> Iterator[Figure]:
    def run(tools: int) -> Footprint:
        server = [*PYTHON, str(HERE / "many_tools.py"), str(tools)]
        held = footprint(bench.command("check", "--", *server))
        require_verified(held.report, 1, tools)
        return held

    yield from growth("tools", 1000, bench.rounds(3), run)


def many_targets(bench: Bench) -> Iterator[Figure]:
    def run(targets: int) -> Footprint:
        config = config_of("targets", {f"server-{number}": "healthy" for number in range(targets)})
        held = footprint(bench.command("smoke", "--config", config))
        require_verified(held.report, targets, 2 * targets)
        return held

    yield from growth("targets", 50, bench.rounds(3), run)


@contextlib.contextmanager
def every_core_busy() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for _ in os.sched_getaffinity(0):
            spinner = stack.enter_context(subprocess.Popen([*PYTHON, "-c", "while True: pass"]))
            stack.callback(spinner.kill)
        yield


def steady(bench: Bench) -> Iterator[Figure]:
    commands = [
        bench.command("smoke", "--config", config_of("steady", {c: c for c in STEADY_CASES})),
        bench.command("smoke"),
    ]
    examples = [f"{kind}-{lang}" for kind in ("weather", "client") for lang in LANGUAGES]
    wanted = STEADY_CASES | dict.fromkeys(examples, "pass")

    def verdicts() -> tuple[dict[str, str], list[tuple[str, ...]]]:
        runs = [
            subprocess.run(argv, cwd=ROOT, capture_output=True, check=False) for argv in commands
        ]
        targets = [target for run in runs for target in json.loads(run.stdout)["targets"]]
        checks = [
            (target["name"], check["id"], check["subject"], check["status"])
            for target in targets
            for check in target["checks"]
        ]
        return {target["name"]: target["status"] for target in targets}, sorted(checks)

    at_rest = verdicts()
    require(at_rest[0] == wanted, "reach the right verdicts", at_rest)
    runs = bench.rounds(200)
    with every_core_busy():
        changes = [set(now[1]) ^ set(at_rest[1]) for now in (verdicts() for _ in range(runs))]
    changed = [change for change in changes if change]
    beside = str(changed[0]) if changed else f"{len(at_rest[1])} checks of {len(wanted)} targets"
    what = f"Runs with a changed verdict, of {runs} with every core busy"
    yield Figure(what, len(changed), "", beside, at_most=0)
