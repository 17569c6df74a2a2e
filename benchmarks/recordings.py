"""Long constructed recordings and chats. Needs ffmpeg."""

import os
import shutil
import subprocess
from itertools import cycle
from pathlib import Path

import polars as pl

from vidchorus.errors import InputError

_N_CLIPS, _CLIP_SECONDS = 12, 5


def ffmpeg(*arguments: object) -> None:
    if not shutil.which("ffmpeg"):
        raise InputError("ffmpeg is not on the PATH; install it")
    subprocess.run(["ffmpeg", "-v", "error", "-nostdin", "-y", *map(str, arguments)], check=True)


def write_minute(data: Path, path: Path) -> Path:
    """Twelve MSVD clips as a minute of 1080p60 H.264 at 6 Mbit/s, with a keyframe every 2 s, and a tone."""
    clips = sorted((data / "msvd" / "videos").iterdir(), key=lambda clip: clip.stat().st_size)[-_N_CLIPS:]
    inputs = [part for clip in clips for part in ("-t", _CLIP_SECONDS, "-i", clip)]
    scaled = "".join(f"[{i}:v]scale=1920:1080,setsar=1,fps=60[{i}s];" for i in range(_N_CLIPS))
    joined = "".join(f"[{i}s]" for i in range(_N_CLIPS)) + f"concat={_N_CLIPS}[v]"
    picture = "-preset veryfast -b:v 6M -maxrate 6M -bufsize 12M -g 120 -sc_threshold 0 -pix_fmt yuv420p"
    sound = f"-map {_N_CLIPS}:a -ac 2"
    graph = ["-f", "lavfi", "-i", "sine=r=48000:d=60", "-filter_complex", scaled + joined, "-map", "[v]"]
    ffmpeg(*inputs, *graph, *f"{sound} {picture} -t 60".split(), path)
    return path


def write_repeated(minute: Path, path: Path, seconds: float) -> Path:
    ffmpeg("-stream_loop", -1, "-i", minute, "-t", seconds, "-c", "copy", path)
    os.sync()  # so that writing it out doesn't slow what is timed next
    return path


def write_chat(data: Path, path: Path, seconds: float, first: int = 0) -> Path:
    """The `worlds` streams, from number `first` on, laid end to end."""
    streams = sorted((data / "highlights" / "worlds").glob("*.csv.gz"))
    parts, start = [], 0.0
    for stream in cycle(streams[first:] + streams[:first]):
        part = pl.read_csv(stream, infer_schema=False).with_columns(pl.col("time").cast(float) + start)
        parts.append(part.filter(pl.col("time") < seconds))
        if (start := part["time"][-1]) >= seconds:
            break
    pl.concat(parts).write_csv(path)
    return path
