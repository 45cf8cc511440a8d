"""Where things are, and the pinned programs that the benchmark compares with."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
HOME = ROOT / "target/bench"

MCP_ASSERT = "0.12.3"
INSPECTOR = "2.12.0"
PYTHON_PACKAGES = [f"mcp-assert=={MCP_ASSERT}", "mcp-server-time==2026.10.19", "mcp==2.4.1"]
NODE = "22.22.3"
OLDEST_NODE = (22, 19)

VENV = HOME / "python"
# Without `site`, the floor and the scripted servers start as fast as Python can.
PYTHON = [sys.executable, "-E", "-S"]
FLOOR = [*PYTHON, str(HERE / "floor.py")]
CASES = [*PYTHON, str(ROOT / "tests/subjects/bench_servers.py")]


def run(*argv: str | Path) -> None:
    subprocess.run(argv, cwd=ROOT, check=True, stdout=sys.stderr)


def release_binary() -> str:
    argv = ["cargo", "build", "--release", "--message-format=json-render-diagnostics"]
    messages = map(json.loads, subprocess.check_output(argv, cwd=ROOT).splitlines())
    return str(next(message["executable"] for message in messages if message.get("executable")))


def node() -> Path:
    """The Node on PATH if the Inspector accepts it, or else conda-forge's."""
    if found := shutil.which("node"):
        version = re.findall(r"\d+", subprocess.check_output([found, "--version"], text=True))
        if tuple(map(int, version)) >= OLDEST_NODE:
            return Path(found)
    prefix = HOME / "node"
    if not (prefix / "bin/node").exists():
        if not shutil.which("micromamba"):
            sys.exit("the Inspector needs Node 22.19 or later: put it, or micromamba, on PATH")
        run("micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", f"nodejs={NODE}")
    return prefix / "bin/node"


def inspector() -> list[str]:
    return [str(node()), str(HOME / "inspector/node_modules/.bin/mcp-inspector")]


def rivals() -> None:
    package = f"@modelcontextprotocol/inspector@{INSPECTOR}"
    marker, pins = HOME / "installed", " ".join([*PYTHON_PACKAGES, package])
    node()
    if marker.exists() and marker.read_text() == pins:
        return
    run(sys.executable, "-m", "venv", VENV)
    run(VENV / "bin/pip", "install", "--quiet", *PYTHON_PACKAGES)
    quietly = ["--no-audit", "--no-fund", "--ignore-scripts", "--loglevel=error"]
    run("npm", "install", "--prefix", HOME / "inspector", *quietly, package)
    marker.write_text(pins)
