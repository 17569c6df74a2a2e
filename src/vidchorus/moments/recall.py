"""Remembering what the picture added to a run, so that the same run again needs no model, nor PyTorch."""

import hashlib
from collections.abc import Callable
from functools import cache as once
from pathlib import Path

import msgspec

from vidchorus.chat import Chat
from vidchorus.moments.report import Moment
from vidchorus.video import cache, encoders
from vidchorus.video.decode import Video


def recalled(find: Callable[[], list[Moment]], video: Video, chat: Chat, *settings: object) -> list[Moment]:
    """`find()`, from the cache if this code has seen this video, chat and `settings` before."""
    said = hashlib.sha256(chat.messages.hash_rows().to_numpy().tobytes()).hexdigest()
    sources = map(encoders.source, encoders.WIDTHS)
    key = cache.cache_key(_code(), cache.fingerprint(video.path), said, *sources, *settings)
    if (stored := cache.load([key]).get(key)) is None:
        stored = msgspec.msgpack.encode(find(), enc_hook=lambda number: number.item())  # NumPy's
        if video.is_intact(0, video.duration):
            cache.store({key: stored})
    return msgspec.msgpack.decode(stored, type=list[Moment])


@once
def _code() -> str:
    """A version number would not do: two installs from a clone can share one and differ."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()
