"""Decoding frames in the background, so that an encoder doesn't wait for them."""

from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from queue import Empty, SimpleQueue

from vidchorus.video.decode import Frame, Video


def decode_ahead(
    video: Video, batches: Sequence[Sequence[float]], size: tuple[int, int], slack: float, n_threads: int
) -> Generator[list[Frame], None, None]:
    """`video.frames` for each batch of times, in order. Close the iterator before using `video` again.

    A Video has one read position, so each thread past the first opens the file for itself.
    """
    idle: SimpleQueue[Video] = SimpleQueue()
    idle.put(video)

    def decode(times: Sequence[float]) -> list[Frame]:
        try:
            source = idle.get_nowait()
        except Empty:
            source = stack.enter_context(Video(video.path))
            source.warnings = video.warnings
        try:
            return list(source.frames(times, size, slack=slack))
        finally:
            idle.put(source)

    with ExitStack() as stack, ThreadPoolExecutor(n_threads) as pool:
        pending: deque[Future[list[Frame]]] = deque()
        for times in batches:
            pending.append(pool.submit(decode, times))
            if len(pending) > n_threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
