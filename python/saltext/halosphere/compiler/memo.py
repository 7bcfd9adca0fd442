"""Bounded memory of pure functions. Keys are whole inputs, so no entry can go stale."""

import hashlib
import pickle
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

_ENTRY_OVERHEAD = 200


def copied(value: T) -> T:
    """A deep copy of plain data, several times faster than `copy.deepcopy`."""
    result: T = pickle.loads(pickle.dumps(value, pickle.HIGHEST_PROTOCOL))
    return result


class Memo:
    """Holds results pickled: each caller gets its own copy, and may change it."""

    def __init__(self, max_bytes: int = 16 << 20) -> None:
        self._max_bytes = max_bytes
        self._entries: OrderedDict[bytes, bytes] = OrderedDict()
        self.size = 0

    def get(self, inputs: object, compute: Callable[[], Any]) -> Any:
        key = hashlib.sha256(pickle.dumps(inputs, pickle.HIGHEST_PROTOCOL)).digest()
        if (packed := self._entries.get(key)) is not None:
            self._entries.move_to_end(key)
            return pickle.loads(packed)
        value = compute()
        packed = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        self.size += len(packed) + _ENTRY_OVERHEAD
        self._entries[key] = packed
        while self.size > self._max_bytes and self._entries:
            self.size -= len(self._entries.popitem(last=False)[1]) + _ENTRY_OVERHEAD
        return value
