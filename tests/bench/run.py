#!/usr/bin/env python3
"""Measures mcp-smoke against its targets, prints a Markdown table, and exits 1 on a miss."""

import argparse
import os
import platform
import re
import sys
from pathlib import Path

import base
import install
import load
import openapi
import own_examples
import rivals
import steps
import variations
from measure import Bench, Figure

SECTIONS = {
    "time": rivals.time_server,
    "sandbox": rivals.sandbox,
    "base": base.base,
    "healthy": rivals.healthy,
    "go": own_examples.go_server,
    "smoke": own_examples.unchanged_smoke,
    "serve": own_examples.warm_serve,
    "tools": load.many_tools,
    "targets": load.many_targets,
    "steps": steps.many_steps,
    "variations": variations.many_arguments,
    "steady": load.steady,
    "openapi": openapi.large_description,
}
NEED_RIVALS = {"time", "sandbox", "base", "healthy", "go"}
NEED_EXAMPLES = {"go", "smoke", "serve", "steady"}


def row(figure: Figure) -> str:
    def shown(number: float, style: str) -> str:
        return f"{number:{style}}{'' if figure.unit == '×' else ' '}{figure.unit}".strip()

    bounds = [("≤", figure.at_most), ("≥", figure.at_least)]
    target = "".join(f"{sign} {shown(bound, 'g')}" for sign, bound in bounds if bound is not None)
    if figure.is_missed():
        target += ", **missed**"
    value = shown(figure.value, {"×": ".2f", "": "g"}.get(figure.unit, ".1f"))
    return f"| {figure.what} | {value} | {target} | {figure.beside} |"


def machine() -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"Measured on {len(os.sched_getaffinity(0))} cores of {(models or [platform.machine()])[0]}"
        f" with {gib:.0f} GiB, Linux {platform.release().split('-')[0]}"
        f" and Python {platform.python_version()}."
    )


def restart_without_network(arguments: list[str]) -> None:
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    with_loopback = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    again = [sys.executable, __file__, "--isolated", *arguments]
    os.execvp("unshare", ["unshare", "--net", *as_root, *with_loopback, *again])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--quick", action="store_true", help="only a few rounds")
    parser.add_argument("--binary", type=os.path.abspath, help="measure this, and do not build")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    chosen = args.sections or list(SECTIONS)
    if unknown := [name for name in chosen if name not in SECTIONS]:
        parser.error(f"no section {unknown[0]}; choose from {', '.join(SECTIONS)}")
    if not args.isolated:
        binary = args.binary or install.release_binary()
        install.HOME.mkdir(parents=True, exist_ok=True)
        if NEED_RIVALS.intersection(chosen):
            install.rivals()
        if "openapi" in chosen:
            openapi.install()
        if NEED_EXAMPLES.intersection(chosen):
            install.run(binary, "smoke", "--build-only")
        restart_without_network([*sys.argv[1:], "--binary", binary])

    print(machine(), "", "| Figure | Measured | Target | From |", "|---|--:|---|---|", sep="\n")
    has_missed = False
    for name in chosen:
        for figure in SECTIONS[name](Bench(args.binary, args.quick)):
            print(row(figure), flush=True)
            has_missed |= figure.is_missed()
    return int(has_missed)


if __name__ == "__main__":
    sys.exit(main())
