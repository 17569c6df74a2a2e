"""A chat file as a stream of blocks, within the limits, and the damage met while reading it."""

import gzip
import zlib
from codecs import BOM_UTF8
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path

import polars as pl

from vidchorus.errors import InputError
from vidchorus.files import ANY_EXPANSION_BYTES, MAX_EXPANSION

BLOCK_BYTES = 1 << 20
MAX_RECORD_BYTES = 1 << 20  # a line, or one JSON or XML record
MAX_DEPTH = 64  # of JSON and XML
MAX_RECORDS = 20_000_000
MAX_BYTES = 32 << 30


class Source:
    """One file being read. Readers take its blocks, and tell it what they had to skip."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.problems: dict[str, None] = {}  # an ordered set
        self.unreadable = 0
        self.first_unreadable = ""
        self.cut_off = False
        with closing(self.blocks()) as blocks:
            self.head = next(blocks, b"")

    def error(self, message: str) -> InputError:
        return InputError(f"{self.path}: {message}")

    def warn(self, message: str) -> None:
        self.problems[message] = None

    def skip(self, example: str, count: int = 1) -> None:
        """Count records that should have been messages but cannot be read."""
        self.first_unreadable = self.first_unreadable or repr(example[:60])
        self.unreadable += count

    def decode(self, data: bytes) -> str:
        text = data.decode(errors="replace")
        if "\ufffd" in text and text.count("\ufffd") > data.count("\ufffd".encode()):
            self.warn("some bytes are not UTF-8 and were read as \ufffd; save the file as UTF-8")
        return text

    def text_blocks(self) -> Iterator[str]:
        """The content in pieces of whole lines, each line ended by a line feed."""
        rest = b""
        for block in self.blocks():
            rest += block
            end = max(rest.rfind(b"\n"), rest.rfind(b"\r", 0, -1)) + 1  # a last CR may be half of a CRLF
            if end:
                yield with_line_feeds(self.decode(rest[:end]))
                rest = rest[end:]
            if len(rest) > MAX_RECORD_BYTES:
                raise self.error(f"a line is longer than {MAX_RECORD_BYTES >> 20} MB; check that this is a chat file")
        if rest and not self.cut_off:
            yield with_line_feeds(self.decode(rest)).removesuffix("\n") + "\n"

    def gather(self, frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
        """A reader's batches as one table."""
        kept, count = [], 0
        for frame in frames:
            count += frame.height
            if count + self.unreadable > MAX_RECORDS:
                raise self.error(f"more than {MAX_RECORDS:,} records; split the file")
            kept.append(frame)
        return pl.concat(kept, how="vertical_relaxed", rechunk=True) if kept else pl.DataFrame()

    def blocks(self) -> Generator[bytes, None, None]:
        """The content from its start, unpacked, without a byte-order mark."""
        with self.path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
            total, ended = 0, False
            while not ended:
                pieces, missing = [], BLOCK_BYTES
                try:
                    # Piece by piece, because a read that meets damage gives back nothing.
                    while missing and (piece := stream.read1(missing)):
                        pieces.append(piece)
                        missing -= len(piece)
                    ended = missing > 0
                except (EOFError, zlib.error, gzip.BadGzipFile):
                    ended = self.cut_off = True
                block = b"".join(pieces) if total else b"".join(pieces).removeprefix(BOM_UTF8)
                total += BLOCK_BYTES - missing
                if total > max(ANY_EXPANSION_BYTES, MAX_EXPANSION * file.tell()):
                    raise self.error(f"unpacks to over {MAX_EXPANSION} times its size; if it is chat, unpack it first")
                if total > MAX_BYTES:
                    raise self.error(f"holds more than {MAX_BYTES >> 30} GB; split the file")
                if block:
                    yield block


def with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
