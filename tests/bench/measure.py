"""Timing whole processes in turns, and reading what one process holds."""

import contextlib
import json
import os
import random
import re
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from install import ROOT

Json = Any


@dataclass(frozen=True)
class Bench:
    binary: str
    quick: bool

    def rounds(self, full: int) -> int:
        return min(3, max(1, full // 5)) if self.quick else full

    def command(self, subcommand: str, *arguments: str) -> list[str]:
        return [self.binary, subcommand, "--json", "-", *arguments]


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    unit: str = "×"
    beside: str = ""
    at_most: float | None = None
    at_least: float | None = None

    def is_missed(self) -> bool:
        is_over = self.at_most is not None and self.value > self.at_most
        return is_over or (self.at_least is not None and self.value < self.at_least)


# Status 3 says that nothing was verified. Each caller checks what its run had to show.
FINISHED = (0, 3)


def require(holds: bool, what: str, evidence: object) -> None:
    """A run that went wrong is often a fast one, so it must never count."""
    if not holds:
        sys.exit(f"a measured run did not {what}:\n{str(evidence)[-3000:]}")


def require_verified(report: str, targets: int, tools: int) -> None:
    summary = json.loads(report)["summary"]
    found = (summary["pass"], summary["tools_verified"])
    require(found == (targets, tools), f"pass {targets} targets and {tools} tools", report)


def timed(argv: Sequence[str], check: Callable[[str], None], stdin: str = "") -> float:
    """Seconds from spawn to exit. `check` is given the output."""
    started = time.perf_counter()
    done = subprocess.run(argv, cwd=ROOT, input=stdin, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - started
    require(done.returncode in FINISHED, "finish", f"{argv}\n{done.stdout}{done.stderr}")
    check(done.stdout)
    return seconds


def printing(pattern: str, times: int = 1) -> Callable[[str], None]:
    return lambda text: require(len(re.findall(pattern, text)) >= times, f"print {pattern}", text)


def in_turns(rounds: int, contenders: dict[str, Callable[[], float]]) -> dict[str, list[float]]:
    """Each round runs all of them in a new order. A first round warms caches and is dropped."""
    order = random.Random(0)
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name in order.sample(list(contenders), len(contenders)):
            seconds[name].append(contenders[name]())
    return {name: taken[1:] for name, taken in seconds.items()}


def ratio(
    what: str,
    these: list[float],
    those: list[float],
    at_most: float | None = None,
    at_least: float | None = None,
) -> Figure:
    """The median of the ratios within a round, which a drifting machine hardly moves."""
    value = median(this / that for this, that in zip(these, those, strict=True))
    beside = f"{median(these) * 1000:,.1f} ms / {median(those) * 1000:,.1f} ms"
    return Figure(what, value, "×", beside, at_most, at_least)


@dataclass(frozen=True)
class Footprint:
    report: str
    seconds: float
    peak_mib: float
    peak_descriptors: int
    last_descriptors: int


def full_pipe() -> tuple[int, int]:
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(writer, b" " * 4096)
    os.set_blocking(writer, True)
    return reader, writer


def footprint(argv: Sequence[str]) -> Footprint:
    """What the process itself holds; `getrusage` would count its children too.

    Its stdout is a full pipe, so it stops at writing its report, where /proc can be read.
    """
    reader, writer = full_pipe()
    with open(reader) as stdout:
        started = time.perf_counter()
        process = subprocess.Popen(argv, cwd=ROOT, stdout=writer, stderr=subprocess.DEVNULL)
        os.close(writer)
        proc = Path(f"/proc/{process.pid}")
        peak = 0
        while "pipe_w" not in (proc / "wchan").read_text():
            require(process.poll() is None, "write a report", argv)
            peak = max(peak, len(os.listdir(proc / "fd")))
            time.sleep(0.002)
        last = len(os.listdir(proc / "fd"))
        kib = int((proc / "status").read_text().split("VmHWM:")[1].split()[0])
        report = stdout.read()
    require(process.wait() in FINISHED, "finish", report)
    return Footprint(report, time.perf_counter() - started, kib / 1024, max(peak, last), last)
