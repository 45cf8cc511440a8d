"""How the time of a test grows with its steps."""

import json
from collections.abc import Callable, Iterator

import install
from measure import Bench, Figure, in_turns, ratio, require, timed

STEP = '{ call = "get_alerts", args = { state = "CA" }, contains = "Wind", matches = "W.nd" },\n'


def many_steps(bench: Bench) -> Iterator[Figure]:
    def testing(steps: int) -> Callable[[], float]:
        config = install.HOME / f"steps-{steps}.toml"
        run = json.dumps([*install.CASES, "healthy"])
        server = f'[[server]]\nname = "s"\nrun = {run}\nbuild = []\n'
        config.write_text(f'{server}[[server.test]]\nname = "t"\nsteps = [\n{STEP * steps}]\n')
        argv = bench.command("smoke", "--config", str(config), "--test", "t")
        held = f"{steps} steps held"
        return lambda: timed(argv, lambda report: require(held in report, "run each step", report))

    seconds = in_turns(bench.rounds(9), {"few": testing(100), "many": testing(1000)})
    yield ratio("1,000 / 100 steps: time", seconds["many"], seconds["few"], at_most=12)
