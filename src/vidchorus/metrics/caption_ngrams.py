"""The n-gram statistics of BLEU and CIDEr-D, for all sentences at once.

References are indexed once, so that scoring many candidates against them (in training, or for a consensus) is cheap.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

Words = Sequence[str]

ORDERS = 4
SIGMA = 6.0  # of CIDEr-D's length penalty, in words
_SHIFT = 32  # two ids share one int64
_LOW = (1 << _SHIFT) - 1
_BLOCK = 1 << 20  # candidate-reference pairs held at once
_N_CLIPS = 200  # whose n-grams `Frequencies` counts at once
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class _Order:
    """The references' n-grams of one length. An entry is one n-gram of one reference."""

    table: np.ndarray  # sorted (prefix id, last word) keys; an n-gram's id is its place here
    idf: np.ndarray  # per id, and last for any unseen n-gram
    key: np.ndarray  # per entry, sorted: (clip, id)
    reference: np.ndarray  # per entry
    count: np.ndarray  # per entry
    norm: np.ndarray  # per reference


class Frequencies:
    """How many of a data set's clips use each n-gram, in far less memory than their `References` take.

    An n-gram is known by a 64-bit hash. One that a single clip uses weighs as much as an unseen one, and is not kept.
    """

    def __init__(self, clips: Sequence[Sequence[Words]]) -> None:
        self.n_clips = len(clips)
        uses: list[list[np.ndarray]] = [[] for _ in range(ORDERS)]
        for first in range(0, len(clips), _N_CLIPS):
            block = References(list(clips[first : first + _N_CLIPS]))
            known = block._hashes([order.table for order in block._orders])
            for used, order, hashes in zip(uses, block._orders, known, strict=True):
                used.append(hashes[np.unique(order.key) & _LOW])
        self._tables = []
        while uses:
            every = np.sort(np.concatenate(uses.pop(0)))
            hashes, n_repeats = np.unique(every[1:][every[1:] == every[:-1]], return_counts=True)
            self._tables.append((hashes, np.append(n_repeats + 1, 1)))

    def idf(self, order: int, hashes: np.ndarray) -> np.ndarray:
        """For each of `hashes`, and last for any unseen n-gram."""
        table, n_clips = self._tables[order]
        place = np.searchsorted(table, hashes)
        place[np.searchsorted(table, hashes, side="right") == place] = -1
        return np.log(self.n_clips) - np.log(np.append(n_clips[place], 1))

    def consensus(self, clips: Sequence[Sequence[Words]]) -> np.ndarray:
        """`References.consensus`, of any of the data set's clips."""
        blocks = (list(clips[first : first + _N_CLIPS]) for first in range(0, len(clips), _N_CLIPS))
        return np.concatenate([References(block, self).consensus() for block in blocks])

    def cider(self, candidates: Sequence[Words], clips: Sequence[Sequence[Words]], numbers: np.ndarray) -> np.ndarray:
        """Each candidate's CIDEr-D against the clip that `numbers` names. Only those clips are indexed."""
        named, places = np.unique(numbers, return_inverse=True)
        # The candidates join as one more clip, so that their own n-grams get their weights too.
        return References([*(clips[number] for number in named), candidates], self).match(candidates, places)[0]


class References:
    """Each clip's tokenized reference captions. By default, document frequencies are theirs, as in pycocoevalcap."""

    def __init__(self, clips: Sequence[Sequence[Words]], frequencies: Frequencies | None = None) -> None:
        self.sentences = list(chain.from_iterable(clips))
        self.n_references = np.array([len(clip) for clip in clips])
        self.clip = np.repeat(np.arange(len(clips)), self.n_references)  # per reference
        self.lengths = np.fromiter(map(len, self.sentences), np.int64, len(self.sentences))
        self._ids = {word: i for i, word in enumerate(dict.fromkeys(chain.from_iterable(self.sentences)))}
        self._orders: list[_Order] = []
        for k, (table, reference, gram, count) in enumerate(_count(self.sentences, self._ids)):
            key = self.clip[reference] << _SHIFT | gram
            by_key = np.argsort(key, kind="stable")
            key = key[by_key]
            if frequencies is None:
                n_clips = np.bincount(key[np.diff(key, prepend=-1) > 0] & _LOW, minlength=len(table) + 1)
                idf = np.log(len(clips)) - np.log(np.maximum(n_clips, 1))
            else:
                idf = frequencies.idf(k, self._hashes([*(order.table for order in self._orders), table])[-1])
            norm = np.sqrt(np.bincount(reference, (count * idf[gram]) ** 2, len(self.sentences)))
            self._orders.append(_Order(table, idf, key, reference[by_key], count[by_key], norm))

    def match(
        self, candidates: Sequence[Words], clips: np.ndarray, *, skip: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each candidate's CIDEr-D against its clip, and BLEU's clipped matches (candidates, ORDERS).

        `skip` numbers one reference for each candidate that CIDEr-D leaves out.
        """
        step = max(1, _BLOCK // int(self.n_references.max()) // 8)
        blocks = [
            self._match(candidates[i : i + step], clips[i : i + step], None if skip is None else skip[i : i + step])
            for i in range(0, len(candidates), step)
        ]
        return np.concatenate([cider for cider, _ in blocks]), np.concatenate([matches for _, matches in blocks])

    def consensus(self) -> np.ndarray:
        """Each reference's CIDEr-D against the other references of its clip; 0 where there is no other."""
        return self.match(self.sentences, self.clip, skip=np.arange(len(self.sentences)))[0]

    def _hashes(self, tables: Sequence[np.ndarray]) -> list[np.ndarray]:
        """For each order, a hash of each n-gram, which is the same in any set of clips."""
        hashes = [np.zeros(1, np.uint64)]
        for table in tables:
            hashes.append(hashes[-1][table >> _SHIFT] * _MULTIPLIER + self._word_hashes[table & _LOW])
        return hashes[1:]

    @cached_property
    def _word_hashes(self) -> np.ndarray:
        digests = (hashlib.blake2b(word.encode(errors="replace"), digest_size=8).digest() for word in self._ids)
        return np.frombuffer(b"".join(digests), np.uint64)

    def _match(
        self, candidates: Sequence[Words], clips: np.ndarray, skip: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        n = len(candidates)
        lengths = np.fromiter(map(len, candidates), np.int64, n)
        unseen = [word for word in dict.fromkeys(chain.from_iterable(candidates)) if word not in self._ids]
        ids = self._ids | {word: len(self._ids) + i for i, word in enumerate(unseen)}
        cider, matches = np.zeros(n), np.zeros((n, ORDERS))
        counted = _count(candidates, ids, [order.table for order in self._orders])
        for k, (order, (_, candidate, gram, count)) in enumerate(zip(self._orders, counted, strict=True)):
            idf = order.idf[np.minimum(gram, len(order.table))]
            norm = np.sqrt(np.bincount(candidate, (count * idf) ** 2, n))
            # Pair each of the candidates' n-grams (ours) with every reference entry that shares it (theirs).
            key = clips[candidate] << _SHIFT | gram
            first = np.searchsorted(order.key, key)
            n_shared = np.searchsorted(order.key, key, side="right") - first
            ours = np.repeat(np.arange(len(key)), n_shared)
            theirs = np.arange(len(ours)) + (first - np.cumsum(n_shared) + n_shared)[ours]
            who, reference = candidate[ours], order.reference[theirs]
            clipped = np.minimum(count[ours], order.count[theirs])

            best = np.zeros(len(key), np.int64)
            np.maximum.at(best, ours, clipped)
            matches[:, k] = np.bincount(candidate, best, n)

            norms = norm[who] * order.norm[reference]
            similarity = clipped * order.count[theirs] * idf[ours] ** 2 / np.where(norms > 0, norms, 1)
            similarity *= np.exp(-((lengths[who] - self.lengths[reference]) ** 2) / (2 * SIGMA**2))
            if skip is not None:
                similarity[reference == skip[who]] = 0
            cider += np.bincount(who, similarity, n)
        return cider * 10 / ORDERS / np.maximum(self.n_references[clips] - (skip is not None), 1), matches


def _count(
    sentences: Sequence[Words], ids: dict[str, int], tables: Sequence[np.ndarray] | None = None
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
    """For each order: its table, and the (sentence, n-gram id, count) of every distinct n-gram in each sentence.

    With `tables`, ids are theirs, and n-grams that they lack get distinct ids past their ends.
    """
    lengths = np.fromiter(map(len, sentences), np.int64, len(sentences))
    words = np.fromiter(map(ids.__getitem__, chain.from_iterable(sentences)), np.int64, lengths.sum())
    sentence = np.repeat(np.arange(len(sentences)), lengths)
    ends = np.cumsum(lengths)[sentence]
    start, gram = np.arange(len(words)), np.zeros(len(words), np.int64)
    for k in range(ORDERS):
        fits = start + k < ends[start]
        start = start[fits]
        table, gram = np.unique(gram[fits] << _SHIFT | words[start + k], return_inverse=True)
        if tables is not None:
            place = np.searchsorted(tables[k], table)
            known = np.searchsorted(tables[k], table, side="right") > place
            gram = np.where(known, place, len(tables[k]) + np.arange(len(table)))[gram]
        entries, count = np.unique(sentence[start] << _SHIFT | gram, return_counts=True)
        yield table, entries >> _SHIFT, entries & _LOW, count
