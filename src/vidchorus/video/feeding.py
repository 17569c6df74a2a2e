"""Decoding in the background, so that an encoder doesn't wait for its frames."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from queue import Empty, SimpleQueue
from typing import TypeVar

from vidchorus.video.decode import Frame, Video

T = TypeVar("T")
R = TypeVar("R")

_MAX_DECODERS = 16


def n_decoders(device: str | None = None) -> int:
    """How many threads should decode for an encoder. One keeps up with a CPU, whose cores the encoder needs."""
    from vidchorus.devices import n_cores, pick_device

    return 1 if pick_device(device).type == "cpu" else min(n_cores(), _MAX_DECODERS)


def ahead(function: Callable[[T], R], items: Iterable[T], n_threads: int) -> Generator[R, None, None]:
    """`map`, on threads that stay a bounded way ahead. Closing it waits for the calls that have begun."""
    pool = ThreadPoolExecutor(n_threads)
    try:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > n_threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def decode_ahead(
    video: Video, batches: Iterable[Sequence[float]], size: tuple[int, int], slack: float, n_threads: int
) -> Generator[list[Frame], None, None]:
    """`video.frames` for each batch of times, in order. Close the iterator before using `video` again.

    A Video has one read position, so each thread past the first opens the file for itself.
    """
    idle: SimpleQueue[Video] = SimpleQueue()
    for each in (video, *video.twins):
        idle.put(each)

    def decode(times: Sequence[float]) -> list[Frame]:
        try:
            source = idle.get_nowait()
        except Empty:
            video.twins.append(source := Video(video.path))
        try:
            return list(source.frames(times, size, slack=slack))
        finally:
            idle.put(source)

    return ahead(decode, batches, n_threads)
