"""Results that are worked out once for each array."""

from collections.abc import Callable, Iterable
from hashlib import sha256

from bayeslr.types import Array

BATCH = 32


def _key(array: Array) -> bytes:
    return sha256(array.tobytes()).digest()


class Memo[Value]:
    """Knows arrays by their contents, so an edited one is worked out afresh."""

    def __init__(self) -> None:
        self._known: dict[bytes, Value] = {}

    def add(self, arrays: Iterable[Array], values: Iterable[Value]) -> None:
        self._known.update(zip(map(_key, arrays), values, strict=True))

    def get(self, arrays: Iterable[Array], work: Callable[[list[int]], Iterable[Value]]) -> list[Value]:
        """Give each array's value. `work` gives the values of new ones, from a batch of their places."""
        keys = list(map(_key, arrays))
        new = [place for place, key in enumerate(keys) if key not in self._known]
        for start in range(0, len(new), BATCH):
            places = new[start : start + BATCH]
            self._known.update(zip((keys[place] for place in places), work(places), strict=True))
        return [self._known[key] for key in keys]
