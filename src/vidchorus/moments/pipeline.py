"""The main job: chat, and a video if there is one, in; moments out."""

import math
import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from vidchorus.chat import Chat, clean, coverage_warnings, read_chat
from vidchorus.errors import InputError
from vidchorus.files import StrPath
from vidchorus.moments.finder import load_finder
from vidchorus.moments.report import Moment, Report
from vidchorus.moments.search import Search
from vidchorus.moments.titles import Titler
from vidchorus.progress import log
from vidchorus.times import format_time
from vidchorus.training.checkpoint import checkpoint_version

MAX_TOP = 1000
MAX_DELAY = 300  # seconds


@dataclass(frozen=True, eq=False)
class Analysis:
    report: Report
    scores: np.ndarray  # for each second of the video, the probability that it is part of a highlight


def find_moments(
    chat: Chat | StrPath,
    video: StrPath | None = None,
    *,
    top: int = 10,
    min_gap: float = 30,
    match: str | None = None,
    delay: float | None = None,
    model: StrPath | None = None,
    dialog: StrPath | None = None,
    captioner: StrPath | None = None,
    device: str | None = None,
) -> list[Moment]:
    """The moments that chat reacted to, best first. Thin or flat chat gets fewer than `top`; a warning says why.

    Starts lie at least `min_gap` seconds apart. `match` keeps to moments where chat said that word, emote or phrase.
    `delay` starts each moment that many seconds before its reaction, in place of the finder's estimate. With a
    `video`, the picture sets each span and gives it a caption. `model`, `dialog` and `captioner` are checkpoint
    folders for the finder, SelRef and AVSSN. The last two run on `device`; the finder runs in NumPy.

    Raises InputError for a file of which nothing is usable, or an option out of range.
    """
    found = analyze(
        chat,
        video,
        top=top,
        min_gap=min_gap,
        match=match,
        delay=delay,
        model=model,
        dialog=dialog,
        captioner=captioner,
        device=device,
    )
    for warning in found.report.warnings:
        log.warning("%s", warning)
    return list(found.report.moments)


def analyze(
    chat: Chat | StrPath,
    video: StrPath | None = None,
    *,
    top: int = 10,
    min_gap: float = 30,
    match: str | None = None,
    delay: float | None = None,
    model: StrPath | None = None,
    dialog: StrPath | None = None,
    captioner: StrPath | None = None,
    device: str | None = None,
) -> Analysis:
    """`find_moments`, with the warnings and each second's score."""
    check_options(top, min_gap, match, delay)
    finder = load_finder(model)
    with ExitStack() as stack:
        opened = None
        if video is not None:
            from vidchorus.video.decode import Video

            opened = stack.enter_context(Video(video))
        chat = clean(chat if isinstance(chat, Chat) else read_chat(chat))
        warnings = [*chat.warnings, *coverage_warnings(chat, opened.duration if opened else None)]
        duration = opened.duration if opened else _duration(chat)
        heard = chat.between(0, duration + 60)  # the reaction to a video's last seconds comes after its end
        if not len(heard):
            raise InputError(f"{chat.label}: every message is a bot's, a command or spam; there is no chat to analyse")

        search = Search(heard, finder, duration, _pattern(match), delay)
        moments = search.best(top, min_gap, n_spare=top if opened else 0)
        titler = Titler(heard, search.timeline, finder.lexicon)

        def describe(found: Sequence[Moment]) -> list[tuple[Moment, Sequence[str]]]:
            """Each moment with its quotes and chat's best title, and the titles that it could have."""
            said = titler.describe([*map(_window, found)], _pattern(match))
            titles = [s.titles or (f"Moment at {format_time(m.start)}",) for m, s in zip(found, said, strict=True)]
            return [(replace(m, title=t[0], quotes=s.quotes), t) for m, t, s in zip(found, titles, said, strict=True)]

        def look(source: "Video", candidates: Sequence[Moment]) -> list[Moment]:
            from vidchorus.moments.picture import Picture

            picture = Picture(source, chat, dialog, captioner, device)
            pinned = picture.pin(candidates, top, min_gap)
            moved = [search.moved(each.moment) if each.seen else each.moment for each in pinned]
            return picture.finish(pinned, describe(moved))

        if opened and moments:
            from vidchorus.moments.recall import recalled

            models = map(checkpoint_version, (model, dialog, captioner), ("reactions", "dialog", "captioner"))
            settings = top, float(min_gap), match, delay, device, *models
            moments = recalled(partial(look, opened, moments), opened, chat, *settings)
        else:
            moments = [moment for moment, _ in describe(moments)]
        if reason := search.shortfall(len(moments), top, min_gap, match):
            warnings.append(f"{chat.label}: {reason}")
        warnings += opened.warnings if opened else ()
    path = None if video is None else Path(video)
    report = Report(tuple(moments), duration, chat.path, path, tuple(warnings), chat.offset, dict(chat.reading))
    n_seconds = math.ceil(duration)
    inside = search.curves.inside[:n_seconds]
    return Analysis(report, np.pad(inside, (0, n_seconds - len(inside))))


def check_options(top: int, min_gap: float, match: str | None, delay: float | None) -> None:
    if not 1 <= top <= MAX_TOP:
        raise InputError(f"--top is {top}; ask for 1 to {MAX_TOP} moments")
    if not 0 <= min_gap < math.inf:
        raise InputError(f"--min-gap is {min_gap:g}; give 0 or more seconds")
    if delay is not None and not 0 <= delay <= MAX_DELAY:
        raise InputError(f"--delay is {delay:g}; give 0 to {MAX_DELAY} seconds, or move chat's clock with --offset")
    if match is not None and not 0 < len(match.strip()) <= 200:
        raise InputError("--match is empty or over 200 characters; give a word, an emote or a short phrase")


def _duration(chat: Chat) -> float:
    """With no video, the stream is taken to last until the second of its last message is over."""
    if len(chat) and chat.messages["time"][-1] < 0:
        raise InputError(f"{chat.label}: every message comes before time 0; align chat with the video by --offset")
    return math.floor(chat.messages["time"][-1]) + 1.0 if len(chat) else 0.0


def _window(moment: Moment) -> tuple[float, float, float]:
    """The chat that is about a moment. Sentences take longer to type than the emotes that mark the reaction."""
    assert moment.reaction is not None
    start = max(min(moment.start + 3, moment.reaction - 3), moment.reaction - 30)
    return start, moment.reaction, max(moment.end + 12, moment.reaction + 15)


def _pattern(match: str | None) -> str | None:
    """Whole words in any letter case, so that "gg" isn't found in "egg". Scripts without spaces have no edges."""
    if match is None:
        return None
    words = match.split()
    body = r"\s+".join(pl.escape_regex(word) for word in words)
    before, after = (r"\b" * bool(re.match(r"(?=\w)[\x00-\u0dff\u1e00-\u1fff]", c)) for c in (words[0], words[-1][-1]))
    return f"(?i){before}{body}{after}"
