"""What is wrong with a recording, as warnings."""

import json

from vidchorus.video import cache

SAME_DAMAGE = 30.0  # s; damage this near to a listed place is not listed again
_N_LISTED = 10  # places, for each kind of fault


class Damage:
    """The faults met in one file. They are cached, so that a later run which decodes less reports them too."""

    def __init__(self, name: str, identity: object) -> None:
        self.warnings: list[str] = []
        self._name, self._key = name, cache.cache_key("damage", identity)
        self._places: list[tuple[str, float, str]] = []
        for place in json.loads(cache.load([self._key]).get(self._key, b"[]")):
            self._places.append(place)
            self._warn(place[2])

    def report(self, kind: str, time: float, what: str, same_within: float = 1.0) -> None:
        """List a fault at `time`, unless one of its `kind` (a plural) is listed within `same_within` seconds."""
        times = [at for other, at, _ in self._places if other == kind]
        if len(times) > _N_LISTED or any(abs(time - at) < same_within for at in times):
            return
        what = what if len(times) < _N_LISTED else f"has more {kind} than are listed"
        self._places.append((kind, time, what))
        self._warn(what)
        cache.store({self._key: json.dumps(self._places).encode()})

    def is_near(self, start: float, end: float) -> bool:
        """Whether a fault is known in the span, or so shortly before that it may reach into it."""
        return any(start - SAME_DAMAGE < time < end + 2 for _, time, _ in self._places)

    def _warn(self, what: str) -> None:
        if (warning := f"{self._name} {what}") not in self.warnings:
            self.warnings.append(warning)
