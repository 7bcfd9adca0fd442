"""Limits on the size and depth of data. A few nested YAML anchors stand for billions of values."""

from collections.abc import Callable, Mapping
from typing import Any

import salt.utils.yamlloader
import yaml

from .errors import RenderError, parse_error

MAX_DEPTH = 64
MAX_VALUES = 250_000
MAX_TEXT = 16 << 20
# A shorter document without anchors is safe to parse first and measure afterwards.
_SHORT = 2_000

# Values, characters and depth.
_Size = tuple[int, int, int]


def _within_limits(values: int, text: int, depth: int) -> _Size:
    if depth > MAX_DEPTH:
        raise RenderError(f"Its data is nested more than {MAX_DEPTH} deep. Flatten it")
    if values > MAX_VALUES or text > MAX_TEXT:
        raise RenderError(
            f"Its data has more than {MAX_VALUES:,} values or {MAX_TEXT >> 20} MiB of text, "
            "counting a YAML anchor wherever it is used. Look for anchors that hold other anchors"
        )
    return values, text, depth


def check(data: object) -> None:
    """Takes as long as the data is in memory, however often its parts repeat."""
    measured: dict[int, _Size] = {}

    def measure(value: Any, above: int) -> _Size:
        if isinstance(value, (str, bytes)):
            return 1, len(value), 0
        if not isinstance(value, (list, tuple, set, Mapping)):
            return 1, 0, 0
        if id(value) not in measured:
            _within_limits(0, 0, above + 1)
            parts = (*value, *value.values()) if isinstance(value, Mapping) else value
            values, text, depths = zip((1, 0, 0), *(measure(part, above + 1) for part in parts), strict=True)
            measured[id(value)] = _within_limits(sum(values), sum(text), max(depths) + 1)
        return measured[id(value)]

    _within_limits(*measure(data, 0))


def _check_yaml(text: str) -> None:
    """From the parser's events, since building the data already follows every anchor and recurses in C."""
    anchors: dict[str, _Size] = {}
    opened: list[tuple[str, int, int]] = []
    deepest, values, characters = [0], 0, 0
    for event in yaml.parse(text, salt.utils.yamlloader.BaseLoader):
        size = (0, 0, 0)
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor or "", values, characters))
            deepest.append(0)
            size = (1, 0, 0)
            # Until it ends, an alias of it is a loop.
            anchors[event.anchor or ""] = (0, 0, MAX_DEPTH + 1)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before, characters_before = opened.pop()
            size = (0, 0, deepest.pop() + 1)
            anchors[anchor] = (values - values_before, characters - characters_before, size[2])
        elif isinstance(event, yaml.ScalarEvent):
            size = anchors[event.anchor or ""] = (1, len(event.value), 0)
        elif isinstance(event, yaml.AliasEvent):
            size = anchors.get(event.anchor or "", size)
        values, characters, deepest[-1] = values + size[0], characters + size[1], max(deepest[-1], size[2])
        _within_limits(values, characters, len(opened) + deepest[-1])


def parsed(text: str, parse: Callable[[str], Any], where: str, is_yaml: bool = True) -> Any:
    """Parses a document within the limits. Any failure is a `RenderError`."""
    try:
        _within_limits(0, len(text), 0)
        if is_yaml and (len(text) > _SHORT or ("&" in text and "*" in text)):
            _check_yaml(text)
        data = parse(text)
        check(data)
    except RenderError:
        raise
    except RecursionError:
        _within_limits(0, 0, MAX_DEPTH + 1)
    except Exception as error:
        raise parse_error(error, where) from None
    return data
