"""Timing whole processes."""

import os
import statistics
import subprocess
import sys
from collections.abc import Sequence

VIDCHORUS = [sys.executable, "-m", "vidchorus"]

# A child's peak memory starts at its parent's, so a small process of its own starts and measures each command.
_MEASURE = """
import os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak)
sys.exit(status != 0)
"""


def measure(command: Sequence[object], **env: str) -> tuple[float, ...]:
    """Wall seconds, CPU seconds and peak resident megabytes."""
    words = [*map(str, command)]
    done = subprocess.run(
        [sys.executable, "-c", _MEASURE, *words], capture_output=True, text=True, env=os.environ | env
    )
    if done.returncode:
        raise RuntimeError(f"{' '.join(words)} failed: {done.stderr[-500:]}")
    return tuple(map(float, done.stdout.split()))


def summary(runs: list[tuple[float, ...]]) -> dict:
    wall, cpu, peak = zip(*runs, strict=True)
    return {
        "seconds": statistics.median(wall),
        "range": [round(min(wall), 2), round(max(wall), 2)],
        "cpu_seconds": statistics.median(cpu),
        "peak_mb": max(peak),
    }


def has_bfloat16() -> bool:
    """In hardware. Emulated, it is slower than float32."""
    import torch

    return any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))
