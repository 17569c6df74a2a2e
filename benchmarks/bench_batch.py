"""`vidchorus batch` on chat alone, as a whole process: against a loop of `vidchorus moments -o`, and run again.

The archives are constructed: the `lol` streams' real chats, copied round and round under new names.
"""

import shutil
import statistics
import tempfile
from itertools import cycle
from pathlib import Path

from benchmarks.timing import VIDCHORUS, measure, summary

SIZES = (26, 312)  # whole rounds of the 26 streams, so that the time for one recording can be compared
REPEATS = 5


def run(data: Path) -> dict:
    chats = sorted((data / "highlights" / "lol").glob("*.csv.gz"))
    if not chats:
        raise FileNotFoundError(f"no chat in {data / 'highlights' / 'lol'}")
    figures = {}
    with tempfile.TemporaryDirectory() as scratch:
        loop = [measure([*VIDCHORUS, "moments", str(chat), "-o", f"{scratch}/loop/{chat.name}"]) for chat in chats]
        figures["a loop of moments"] = {
            "seconds_a_recording": statistics.mean(wall for wall, _, _ in loop),
            "cpu_seconds_a_recording": statistics.mean(cpu for _, cpu, _ in loop),
        }
        for size in SIZES:
            archive = Path(scratch, f"archive-{size}")
            archive.mkdir()
            for number, chat in zip(range(size), cycle(chats)):
                shutil.copyfile(chat, archive / f"{number}.csv.gz")
            command = [*VIDCHORUS, "batch", str(archive), "-o", f"{scratch}/out-{size}"]
            wall, cpu, peak = measure(command)
            figures[f"batch of {size}"] = {
                "seconds_a_recording": wall / size,
                "cpu_seconds_a_recording": cpu / size,
                "peak_mb": peak,
                "run_again": summary([measure(command) for _ in range(REPEATS)]),
            }
    return figures
