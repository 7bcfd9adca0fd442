"""One rendered SLS, split into the values of its states' arguments and the shape that holds them.

Salt's compiler only carries those values from the SLS to the chunks. So objects whose SLS have the same
shapes can share its work, although each has an address of its own.
"""

import hashlib
import pickle
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from .reads import Reads

# The arguments that Salt's compiler looks into.
_COMPILED = re.compile(
    r"_.*|names?|name_order|order|state|fun|aggregate|use(_in)?"
    r"|(require|watch|prereq|onchanges|onfail|listen).*",
    re.DOTALL,
)


class Part:
    def __init__(self, data: object, reads: Reads) -> None:
        self.reads = reads.recorded()
        has_anchors = _repeats(data, set())
        # An anchor could also put a value where the compiler does look.
        is_split = isinstance(data, dict) and reads.is_personal() and not has_anchors
        self._arguments = list(_arguments(data)) if is_split else []
        self.values = [argument[key] for argument, key in self._arguments]
        with self.holding([None] * len(self.values)):
            shape = pickle.dumps(data) if has_anchors else ascii((is_split, data)).encode()
        self.shape = hashlib.sha256(shape).hexdigest()

    @contextmanager
    def holding(self, values: Sequence[object]) -> Iterator[None]:
        """Puts other values in the places of its own, wherever its arguments have got to."""
        self._put(values)
        try:
            yield
        finally:
            self._put(self.values)

    def _put(self, values: Sequence[object]) -> None:
        for (argument, key), value in zip(self._arguments, values, strict=True):
            argument[key] = value

    def describe(self) -> dict[str, Any]:
        return {"reads": self.reads, "shape": self.shape, "values": self.values}


def _is_salts(key: object) -> bool:
    return str(key).startswith("_")


def _arguments(data: Any) -> Iterator[tuple[dict[str, Any], str]]:
    for state_id, body in data.items():
        is_state = state_id not in ("include", "exclude", "extend") and not _is_salts(state_id)
        if not is_state or not isinstance(body, dict) or any(map(_is_salts, body)):
            continue
        for item in (item for items in body.values() if isinstance(items, list) for item in items):
            if isinstance(item, dict) and len(item) == 1:
                [key] = item
                if isinstance(key, str) and not _COMPILED.fullmatch(key):
                    yield item, key


def _repeats(value: object, seen: set[int]) -> bool:
    """Whether a list or a mapping is in two places."""
    if not isinstance(value, (dict, list)):
        return False
    if id(value) in seen:
        return True
    seen.add(id(value))
    return any(_repeats(item, seen) for item in (value.values() if isinstance(value, dict) else value))
