"""`smoke --base` across a change that changes nothing, against a plain run."""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import install
from measure import Bench, Figure, in_turns, printing, ratio, timed


def base(bench: Bench) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as scratch:
        project, cache = Path(scratch, "project"), Path(scratch, "cache")
        project.mkdir()
        run = json.dumps(["sh", "start.sh", str(install.VENV / "bin/mcp-server-time")])
        config = project / "smoke.toml"
        config.write_text(f'[[server]]\nname = "time"\nsandbox = true\nrun = {run}\n')
        (project / "start.sh").write_text('exec "$@"\n')
        git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
        for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
            subprocess.run([*git, *words], cwd=project, check=True)
        (project / "start.sh").write_text('exec "$@" # An edit.\n')
        plain = bench.command("smoke", "--config", str(config))

        def comparing(folder: Path, is_kept: bool) -> Callable[[], float]:
            def compare() -> float:
                if not is_kept:
                    shutil.rmtree(folder, ignore_errors=True)
                argv = ["env", f"MCP_SMOKE_CACHE_DIR={folder}", *plain, "--base", "HEAD"]
                return timed(argv, printing("no difference"))

            return compare

        contenders = {
            "plain": lambda: timed(plain, printing('"tools_verified": 2')),
            "cached": comparing(cache / "kept", True),
            "fresh": comparing(cache / "emptied", False),
        }
        seconds = in_turns(bench.rounds(15), contenders)
    what = "`smoke --base` / `smoke`, on `mcp-server-time`"
    yield ratio(f"{what}, with the base cached", seconds["cached"], seconds["plain"], at_most=1.25)
    yield ratio(f"{what}, with nothing cached", seconds["fresh"], seconds["plain"], at_most=3.5)
