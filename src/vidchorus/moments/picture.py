"""The video's share of the main job: SelRef pins and titles each moment, and AVSSN captions it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from vidchorus.captioning.inference import Caption, caption, caption_features, load_for_video
from vidchorus.chat import Chat
from vidchorus.dialog.cases import Case, History, Span
from vidchorus.dialog.inference import Location, look, score_replies
from vidchorus.dialog.model import Dialog, load_dialog
from vidchorus.files import StrPath
from vidchorus.metrics.spans import iou
from vidchorus.moments.report import Moment
from vidchorus.progress import track
from vidchorus.video.decode import Video
from vidchorus.video.features import STEP, frame_features, grid
from vidchorus.video.footage import Footage, Recorded, slack_for

GLANCE_STEP = 6.0  # s; an odd multiple of the fine step, so a closer look uses these frames again
_WORTH_A_LOOK, _SEEN = 0.25, 0.7  # confidence
_REACH, _MARGIN, _FURTHER, _CHAT_LAG = 28.0, 6.0, 16.0, 12.0  # s
_TELLING_SHARE = 0.3  # of the moments seen in the picture, from which it is trusted on this stream
_N_CAPTION_FRAMES = 8


@dataclass(frozen=True, eq=False)
class Pinned:
    moment: Moment
    case: Case  # what SelRef looked at
    seen: bool  # whether the picture set the span


class Picture:
    """One video, and the models that look at it. `dialog` and `captioner` are checkpoint folders."""

    def __init__(
        self, video: Video, chat: Chat, dialog: StrPath | None, captioner: StrPath | None, device: str | None
    ) -> None:
        self.video, self.footage, self.chat = video, Recorded(video, video.duration, device), chat
        self.model, self.captioner, self.device = load_dialog(dialog, device), captioner, device
        self.shares_frames = tuple(load_for_video(captioner, device).network.config.encoders) == ("siglip",)

    def pin(self, candidates: Sequence[Moment], top: int, min_gap: float) -> list[Pinned]:
        """The best `top` `candidates`, with the spans that the picture shows. Chat's own choice comes first in them."""
        if self.model.config.evidence:  # all the glances in one pass, so that decoding and encoding overlap
            times = [grid(*_within(*_surroundings(each), self.footage), GLANCE_STEP) for each in candidates[:top]]
            slack, encoder = slack_for(GLANCE_STEP), self.model.config.encoder
            frame_features(self.video, np.concatenate(times), encoder, slack=slack, device=self.device)
        return pin(candidates, self.chat, self.footage, self.model, top=top, min_gap=min_gap)

    def finish(self, pinned: Sequence[Pinned], described: Sequence[tuple[Moment, Sequence[str]]]) -> list[Moment]:
        """Caption each moment, and choose among its titles."""
        captions = self._captions(pinned)
        return [
            replace(moment, title=self._title(each, moment, titles), caption=said.text, concepts=tuple(said.concepts))
            for each, (moment, titles), said in zip(pinned, described, captions, strict=True)
        ]

    def _captions(self, pinned: Sequence[Pinned]) -> list[Caption]:
        if self.shares_frames:
            return caption_features([*map(self._frames, pinned)], model=self.captioner, device=self.device)
        spans = [(each.moment.start, each.moment.end) for each in pinned]
        return [caption(self.video, start=a, end=b, model=self.captioner, device=self.device) for a, b in spans]

    def _frames(self, pinned: Pinned) -> np.ndarray:
        """Frames that SelRef has looked at, unless a glance gave too few of them."""
        start, end = pinned.moment.start, pinned.moment.end
        step = pinned.case.step if pinned.case.step and end - start > 2 * GLANCE_STEP else STEP
        frames = self.footage.features(start, end, "siglip", step).vectors
        return frames[:: math.ceil(len(frames) / _N_CAPTION_FRAMES)]

    def _title(self, pinned: Pinned, moment: Moment, titles: Sequence[str]) -> str:
        """The title that SelRef finds the best reply to the rest of what chat said, and to the picture."""
        said = self.chat.between(moment.start, max(moment.end, moment.reaction or 0) + _CHAT_LAG)
        rest = replace(said, messages=said.messages.filter(~pl.col("text").is_in(list(titles))))
        if len(titles) < 2 or not len(rest):
            return titles[0]
        scores = score_replies(self.model, replace(pinned.case, history=History.of(rest)), titles)
        return titles[int(np.argmax(scores))]


def pin(
    candidates: Sequence[Moment], chat: Chat, footage: Footage, model: Dialog, *, top: int, min_gap: float
) -> list[Pinned]:
    """The picture counts only on a stream where it shows several of chat's moments: a lone match may be chance.

    Frames are dear, so only there do the candidates past `top` get a look.
    """
    pinned: list[Pinned] = []
    for candidate in track(candidates, "Looking at the video"):
        chosen = _best(pinned, top, min_gap)
        if len(chosen) == top and all(each.seen for each in chosen):
            break
        pinned.append(_pin(candidate, chat, footage, model))
        if len(pinned) == min(top, len(candidates)) and np.mean([each.seen for each in pinned]) < _TELLING_SHARE:
            pinned = [
                Pinned(replace(own, times=each.moment.times, relevance=each.moment.relevance), each.case, False)
                for own, each in zip(candidates, pinned, strict=False)
            ]
            break
    return _best(pinned, top, min_gap)


def _pin(moment: Moment, chat: Chat, footage: Footage, model: Dialog) -> Pinned:
    """Where the picture doesn't show what chat said, chat's own span stands."""

    def examine(start: float, end: float, step: float | None) -> tuple[Case, Location | None]:
        start, end = _within(start, end, footage)
        history = History.of(chat.between(start, end + _CHAT_LAG))
        case = Case(history, footage=footage, fragment=(start, end), step=step)
        if not (history.texts and model.config.localize):
            return case, None
        return case, look(model, case, snap_from=np.inf if step else _SEEN)

    start, end = _surroundings(moment)
    case, found = examine(start, end, GLANCE_STEP if model.config.evidence else None)
    if found and found.confidence >= _WORTH_A_LOOK:
        # The scene may run on past an edge of the fragment.
        start -= _FURTHER * (found.start < start + GLANCE_STEP)
        end += _FURTHER * (found.end > end - GLANCE_STEP)
        case, found = examine(start, end, None)
    if found is None:
        return Pinned(moment, case, False)
    moment = replace(moment, times=found.times, relevance=found.relevance)
    if found.confidence < _SEEN:
        return Pinned(moment, case, False)
    # Confidence is often all but 1. Capped, it leaves chat's score to order the moments that were seen.
    score = round(1 - (1 - moment.score) * (1 - min(found.confidence, 0.9)), 4)
    return Pinned(replace(moment, start=found.start, end=found.end, score=score), case, True)


def _surroundings(moment: Moment) -> Span:
    middle = (moment.start + moment.end) / 2
    return min(moment.start - _MARGIN, middle - _REACH), max(moment.end + _MARGIN, middle + _REACH)


def _within(start: float, end: float, footage: Footage) -> Span:
    return max(0.0, start), min(end, footage.duration)


def _best(pinned: Sequence[Pinned], top: int, min_gap: float) -> list[Pinned]:
    """Pinning moves spans, so two moments may have come too close, or have turned out to be one."""
    chosen: list[Pinned] = []
    for each in sorted(pinned, key=lambda each: -each.moment.score):
        span = each.moment.start, each.moment.end
        others = [(other.moment.start, other.moment.end) for other in chosen]
        if all(abs(span[0] - other[0]) >= min_gap and iou(span, other) < 0.5 for other in others):
            chosen.append(each)
    return chosen[:top]
