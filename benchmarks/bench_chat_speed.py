"""Chat to moments as a whole process: against chat-analyzer, at 5 million messages, and on an image-heavy export.

The files are constructed: the `lol` streams' real messages, laid end to end and written as chat-downloader and
TwitchDownloader write them. chat-analyzer (`pip install chat-analyzer`) must be on the PATH.
"""

import base64
import compileall
import json
import random
import shutil
import tempfile
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import vidchorus
from benchmarks.timing import VIDCHORUS, measure, summary
from vidchorus.errors import InputError
from vidchorus.progress import log

MESSAGES, MANY_MESSAGES = 500_000, 5_000_000
PACE = 40  # messages a second, as in a large stream: 500,000 last 3.5 hours
IMAGE_EXPORT_BYTES = 500_000_000
REPEATS = 5


def messages(data: Path, count: int) -> Iterator[tuple[float, str, str]]:
    """Time, author and text, the last as JSON. Each round of the streams has new authors and some new texts."""
    from vidchorus.chat import read_chat

    streams = [read_chat(path).messages for path in sorted((data / "highlights" / "lol").glob("*.csv.gz"))]
    if not streams:
        raise FileNotFoundError(f"no chat in {data / 'highlights' / 'lol'}")

    def endless() -> Iterator[tuple[float, str, str]]:
        begun = 0.0
        for number, stream in enumerate(cycle(streams)):
            lap, length = number // len(streams), len(stream) / PACE
            first, span = stream["time"][0], stream["time"][-1] - stream["time"][0]
            for at, author, text in stream.rows():
                # Sentences seldom recur in real chat, so repeating them unchanged would flatter any cache.
                text = f"{text} {lap}" if lap and text.count(" ") > 1 else text
                yield begun + (at - first) / span * length, f"{author}{lap}", json.dumps(text)
            begun += length

    return islice(endless(), count)


def write_chat_downloader(path: Path, data: Path, count: int, *, full: bool = False) -> Path:
    """`full` adds the pictures and badges of a YouTube download, indented as the tool does by default."""
    extra = ""
    if full:
        images = [
            {"height": n, "id": f"{n}x{n}", "url": f"https://example.com/{'x' * 75}=s{n}", "width": n} for n in (32, 64)
        ]
        extra = '"images": ' + json.dumps(images, indent=4).replace("\n", "\n" + " " * 12) + ", "
    with path.open("w") as file:
        for number, (at, author, text) in enumerate(messages(data, count)):
            file.write(
                f'{", " if number else "["}{{"author": {{"id": "UC{author}", {extra}"name": "{author}"}}, '
                f'"message": {text}, "message_id": "{number:032x}", "message_type": "text_message", '
                f'"time_in_seconds": {at:.3f}, "time_text": "{int(at // 60)}:{int(at % 60):02}", '
                f'"timestamp": {1_600_000_000_000_000 + int(at * 1e6)}}}'
            )
        file.write("]")
    return path


def write_image_export(path: Path, data: Path) -> Path:
    comments = ",".join(
        f'{{"_id":"{number}","content_offset_seconds":{int(at)},"commenter":{{"display_name":"{author}",'
        f'"_id":"{author}"}},"message":{{"body":{text},"fragments":[{{"text":{text},"emoticon":null}}]}}}}'
        for number, (at, author, text) in enumerate(messages(data, 100_000))
    )
    image = base64.b64encode(random.Random(0).randbytes(300_000)).decode()
    with path.open("w") as file:
        file.write(f'{{"video":{{"start":0}},"comments":[{comments}],"embeddedData":{{"thirdParty":[')
        for number in range(IMAGE_EXPORT_BYTES // len(image)):
            file.write(f'{"," if number else ""}{{"id":"{number}","data":"{image}","name":"emote{number}"}}')
        file.write("]}}")
    return path


def against_analyzer(analyzer: str, chat: Path, repeats: int) -> dict:
    theirs = [analyzer, str(chat), "--mode", "chatfile", "--platform", "youtube", "--print-interval", "0"]
    theirs += ["--output", str(chat.with_name("analysis.json"))]
    runs = [(measure([*VIDCHORUS, "moments", str(chat)]), measure(theirs)) for _ in range(repeats)]
    ours, baseline = (summary(list(side)) for side in zip(*runs, strict=True))
    return {
        "file_mb": chat.stat().st_size / 1e6,
        "vidchorus": ours,
        "chat-analyzer": baseline,
        "times_faster": baseline["seconds"] / ours["seconds"],
    }


def run(data: Path) -> dict:
    if not (analyzer := shutil.which("chat_analyzer")):
        raise InputError("chat_analyzer is not on the PATH; pip install chat-analyzer, in any environment")
    compileall.compile_dir(Path(vidchorus.__file__).parent, quiet=1)  # as installing it does, and did for the baseline
    figures = {"--help": summary([measure([*VIDCHORUS, "--help"]) for _ in range(2 * REPEATS)])}
    with tempfile.TemporaryDirectory() as folder:
        chat = Path(folder) / "chat.json"
        log.info("500,000 messages")
        small = against_analyzer(analyzer, write_chat_downloader(chat, data, MESSAGES), REPEATS)
        figures["500,000 messages"] = small
        write_chat_downloader(chat, data, MESSAGES, full=True)
        figures["500,000 messages with pictures' addresses"] = against_analyzer(analyzer, chat, 2)
        log.info("5 million messages")
        large = summary([measure([*VIDCHORUS, "moments", str(write_chat_downloader(chat, data, MANY_MESSAGES))])])
        figures["5 million messages"] = large | {"times_500,000": large["seconds"] / small["vidchorus"]["seconds"]}
        log.info("embedded images")
        write_image_export(chat, data)
        figures["500 MB of embedded images"] = summary([measure([*VIDCHORUS, "moments", str(chat)])])
    return figures
