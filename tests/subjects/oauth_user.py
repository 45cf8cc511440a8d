"""A user at a terminal, and their browser. Usage: oauth_user.py ROLE COMMAND..., or browse URL"""

import os
import pty
import re
import shlex
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener


def log_in(url):
    build_opener(ProxyHandler({})).open(Request(url, headers={"Cookie": "user"}))


def browse(url):
    """Stays open until the test says that the run is over."""
    os.chdir(os.environ["USER_FOLDER"])
    Path("browser-opened").touch()
    log_in(url)
    for _ in range(1200):
        if Path("run-is-over").exists():
            return Path("browser-ran-on").touch()
        time.sleep(0.05)


def sit(role, command):
    folder = Path(os.environ["USER_FOLDER"])
    browser = shlex.join([sys.executable, __file__, "browse"])
    program = folder / "my browser"
    program.write_text(f'#!/bin/sh\nexec {browser} "$1"\n')
    program.chmod(0o700)
    missing = str(folder / "missing")
    chosen = {"command-line": f"{missing}:{browser} %s", "by-hand": missing}
    os.environ["BROWSER"] = chosen.get(role, str(program))
    ours, theirs = pty.openpty()
    stdin = subprocess.DEVNULL if role == "no-terminal" else theirs
    check = subprocess.Popen(command, stdin=stdin, stderr=theirs)
    os.close(theirs)
    # Reading fails once the terminal's other end has closed.
    with suppress(OSError), open(ours, errors="replace") as screen:
        for line in screen:
            if role == "by-hand" and (found := re.search(r"http\S+code_challenge\S+", line)):
                log_in(found[0])
    sys.exit(check.wait())


role, *rest = sys.argv[1:]
browse(*rest) if role == "browse" else sit(role, rest)
