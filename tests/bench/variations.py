"""What variations cost beside the server's own time, and how that grows with the arguments."""

import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from measure import Bench, Figure, in_turns, ratio, require, timed

SERVER = str(Path(__file__).with_name("many_arguments.py"))


def many_arguments(bench: Bench) -> Iterator[Figure]:
    own: dict[int, list[float]] = {0: [], 5: [], 50: []}

    def varying(arguments: int) -> Callable[[], float]:
        server = [sys.executable, "-S", SERVER, str(arguments)]
        argv = bench.command("check", "--sandbox", "--deep", "--era", "legacy", "--", *server)

        def note(report: str) -> None:
            varied = json.loads(report)["targets"][0]["tools"][0]["varied"]
            is_whole = varied["arguments_tried"] == arguments and "untried" not in varied
            require(is_whole, "try each argument", report)
            own[arguments].append(varied["variations_tried"] * 0.02)

        return lambda: timed(argv, note)

    seconds = in_turns(bench.rounds(9), {str(arguments): varying(arguments) for arguments in own})
    # With no arguments there is nothing to vary, so the difference is the variations' time.
    added = [many - none for many, none in zip(seconds["50"], seconds["0"], strict=True)]
    yield ratio("Variations / the server's 20 ms for each", added, own[50][1:], at_most=1.25)
    yield ratio("50 / 5 arguments: time", seconds["50"], seconds["5"], at_most=12)
