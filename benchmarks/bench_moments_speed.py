"""`vidchorus moments` on 1080p60 recordings of 3 and 10 hours, against ffmpeg decoding the first once.

It takes about 40 minutes, most of them ffmpeg's, and 28 GB in the temporary folder. The recordings are constructed,
from a repeated minute. Nothing in vidchorus can tell: its cache knows a frame by its file and its time.
"""

import tempfile
import time
from pathlib import Path

from benchmarks.recordings import ffmpeg, write_chat, write_minute, write_repeated
from benchmarks.timing import VIDCHORUS, measure, summary
from vidchorus.progress import log

_HOUR = 3600
_FIRST_CHATS = (0, 20, 40)  # each run has other streams' chat, and so other moments


def runs(data: Path, video: Path, hours: int, *options: object) -> dict:
    """A first run with an empty cache, the same again, and one that asks for other moments."""
    costs: dict[str, list] = {"first": [], "again": [], "then --top 9": []}
    for first in _FIRST_CHATS:
        chat = write_chat(data, video.with_name("chat.csv"), hours * _HOUR, first)
        with tempfile.TemporaryDirectory() as cache:
            for each, more in zip(costs.values(), ([], [], ["--top", 9]), strict=True):
                each.append(measure([*VIDCHORUS, "moments", chat, video, *options, *more], VIDCHORUS_CACHE=cache))
        log.info("%d hours: %.1f s, %.0f MB", hours, *costs["first"][-1][::2])
    return {name: summary(each) for name, each in costs.items()}


def run(data: Path) -> dict:
    with tempfile.TemporaryDirectory() as scratch:
        minute, video = write_minute(data, Path(scratch, "minute.mp4")), Path(scratch, "stream.mp4")
        ten = runs(data, write_repeated(minute, video, 10 * _HOUR), 10)
        three = runs(data, write_repeated(minute, video, 3 * _HOUR), 3)
        with_page = runs(data, video, 3, "-o", Path(scratch, "out"))
        began = time.perf_counter()
        ffmpeg("-i", video, "-an", "-f", "null", "-")
        decoding = time.perf_counter() - began
    first = three["first"]["seconds"]
    return {
        "ffmpeg's decoding of 3 hours, seconds": decoding,
        "3 hours": three,
        "3 hours, with the page": with_page,
        "10 hours": ten,
        "ffmpeg / first": decoding / first,
        "10 hours / 3 hours": ten["first"]["seconds"] / first,
        "first / again": first / three["again"]["seconds"],
    }
