"""What each of Salt's functions and matchers reads of an object, given its arguments."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile
from typing import Any

from .reads import Path, Reads

Function = Callable[..., Any]

# Their answers follow from their arguments, the files, and the matchers, which record for themselves.
_IMPERSONAL = {"cp", "defaults", "file", "hashutil", "log", "match", "pkg", "salt_version", "slsutil", "test"}
_SOURCES = {"grains": ("grain",), "pillar": ("pillar",), "config": ("opts", "grain", "pillar")}
# The place, the name and the default of the argument that is a key such as `a:b`.
_KEYS: dict[str, tuple[int, str, str | None]] = {
    **dict.fromkeys(("grains.get", "grains.has_value", "grains.equals"), (0, "key", None)),
    **dict.fromkeys(("pillar.get", "pillar.fetch", "config.get"), (0, "key", None)),
    "grains.filter_by": (1, "grain", "os_family"),
    "pillar.filter_by": (1, "pillar", None),
}
# Salt tries a key that is missing again as YAML, which makes no other text of one like this.
_PLAIN = re.compile(r"[\w.-]+")


def _path(key: object, delimiter: object = ":") -> Path:
    if not (isinstance(key, str) and isinstance(delimiter, str) and delimiter):
        return ()
    return tuple(takewhile(_PLAIN.fullmatch, str.__str__(key).split(delimiter)))


def _paths(name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Path]:
    if name in ("grains.item", "pillar.item"):
        return [_path(key, kwargs.get("delimiter", ":")) for key in args]
    if name == "config.option" and 0 < len(args) <= 2 and not kwargs.get("wildcard"):
        return [_path(args[0], "\0")]
    # A third argument of a `get` may be the delimiter.
    if name not in _KEYS or (len(args) > 2 and not name.endswith("filter_by")):
        return [()]
    place, keyword, default = _KEYS[name]
    key = args[place] if len(args) > place else kwargs.get(keyword, default)
    return [_path(key, kwargs.get("delimiter", ":"))]


def recording(name: str, function: Function, reads: Reads) -> Function:
    """A function of the allow-list, which records what it reads whenever it is called."""
    module = name.partition(".")[0]
    if name == "network.in_subnet":
        reads.value("grain", ("ipv4",))
    elif module not in (*_IMPERSONAL, *_SOURCES, "network"):
        reads.give_up()
    if module not in _SOURCES:
        return function

    def call(*args: Any, **kwargs: Any) -> Any:
        for path in _paths(name, args, kwargs):
            for source in _SOURCES[module]:
                reads.value(source, path)
        if module == "config":
            reads.file("site")
        return function(*args, **kwargs)

    return call


def record_match(reads: Reads, kind: str, target: object, delimiter: object, answer: bool) -> None:
    """The engine repeats the plain matches itself. For the others, objects must agree on the value."""
    if kind in ("glob", "list", "grain") and isinstance(target, str) and isinstance(delimiter, str):
        reads.match(kind, str.__str__(target), str.__str__(delimiter), answer)
    elif kind in ("glob", "list", "pcre"):
        reads.value("grain", ("id",))
    elif kind == "ipcidr":
        reads.value("grain", ("ipv4",))
        reads.value("grain", ("ipv6",))
    else:
        # Any delimiter may be the one that ends the key.
        reads.value("pillar" if kind.startswith("pillar") else "grain", _path(target, delimiter)[:1])
