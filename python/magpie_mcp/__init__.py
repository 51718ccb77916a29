"""Holds the magpie binary, for hosts such as AstrBot that start only Python and Node programs."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import NoReturn


def main() -> NoReturn:
    command = [str(Path(__file__).with_name("bin") / ("magpie.exe" if os.name == "nt" else "magpie")), *sys.argv[1:]]
    os.environ["MAGPIE_PYTHON"] = sys.executable  # for the entry that "connect astrbot --stdio" prints
    if os.name != "nt":
        os.execv(command[0], command)
    # Windows cannot replace a process. Ctrl-C reaches magpie too, which then stops in order.
    signal.signal(signal.SIGINT, lambda *_: None)
    sys.exit(subprocess.call(command, stdin=sys.stdin, stdout=sys.stdout, stderr=sys.stderr))
