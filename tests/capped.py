"""Reading files in a process that is ended at a memory cap."""

import gzip
import subprocess
import sys

import pytest

CAP_MB = 400
needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="reads its memory use from /proc")

# The watcher ends the process at the cap. An address-space limit would not do: polars reserves far more than it uses.
# The peak is checked at the end too, since a parser in C can keep the watcher from running.
_SCRIPT = f"""
import os, sys, threading, time
def check():
    if int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) >= {CAP_MB} << 10:
        os._exit(99)
def watch():
    while not check():
        time.sleep(0.002)
threading.Thread(target=watch, daemon=True).start()
from pathlib import Path
from vidchorus import InputError
exec(sys.argv[1])
for path in sys.argv[2:]:
    try:
        print(read(Path(path)))
    except InputError as error:
        print(error)
check()
assert "torch" not in sys.modules
"""


def read_capped(source, paths):
    """For each path, what `read(path)` returns, or its InputError. `source` is the code that defines `read`."""
    done = subprocess.run([sys.executable, "-c", _SCRIPT, source, *paths], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.splitlines()


def bomb(start, filling):
    """2 GB, as gzip members end to end."""
    return gzip.compress(start) + gzip.compress(filling * ((1 << 20) // len(filling))) * 2000
