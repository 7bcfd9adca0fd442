"""Follows a missing value from where Jinja prints it to the state that it lands in.

`tcp://{{ pillar.get('loghost') }}:514` renders to a well-formed address. The text stays as Salt renders it,
and carries a twin with a marker in the value's place. A state whose twin has the marker gets the key
`__missing__`, and the engine refuses it.
"""

import io
import re
from collections.abc import Callable, Iterable
from typing import Any

import jinja2

KEY = "__missing__"
_MARKER = "halosphere_missing_value"
# With nothing else on its line, it was meant to print lines or nothing.
_ALONE = re.compile(rf"^[ \t]*{_MARKER}[ \t]*(?=\r?$)", re.MULTILINE)

# These turn None into text or a number, which then passes for a value.
TEXT_FILTERS = """
    capitalize center e escape format indent join lower quote regex_replace replace string title trim
    truncate upper urlencode yaml_dquote yaml_squote
"""
# These keep None as null, which is how a template says that an argument is not given.
DATA_FILTERS = "json tojson yaml yaml_encode"


class Text(str):
    """Text that was made from a missing value. To a template it is like any other."""

    twin = _MARKER

    def __str__(self) -> str:
        return self

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return str, (str.__str__(self),)


class _Zero(int):
    """What `| int` makes of a missing value."""

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return int, (int(self),)


class Output(io.StringIO):
    """What Jinja hands to the next renderer."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.twin = _ALONE.sub("", text.twin) if isinstance(text, Text) else None


def _holds(value: object, none_too: bool = True) -> bool:
    if isinstance(value, (list, tuple, dict)):
        return any(_holds(item, none_too) for item in (value.values() if isinstance(value, dict) else value))
    if isinstance(value, jinja2.Undefined):
        # `{{ 'x' if condition }}` means to print nothing.
        return not str(value._undefined_hint).startswith("the inline if-expression")
    return isinstance(value, (Text, _Zero)) or (none_too and value is None)


def unmarked(value: Any) -> Any:
    """For YAML's writer, which knows no subclass of `str` or `int`."""
    if not _holds(value, none_too=False):
        return value
    if isinstance(value, dict):
        return {key: unmarked(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [unmarked(item) for item in value]
    return str.__str__(value) if isinstance(value, Text) else 0 if isinstance(value, _Zero) else value


def printed(value: object) -> object:
    """Jinja's `finalize`."""
    is_collection = isinstance(value, (list, tuple, dict))
    return Text(value) if not isinstance(value, Text) and _holds(value, not is_collection) else value


def joined(parts: Iterable[str]) -> str:
    """Jinja's `concat`."""
    parts = list(parts)
    if Text not in map(type, parts):
        return "".join(parts)
    text = Text("".join(parts))
    text.twin = "".join(part.twin if isinstance(part, Text) else part for part in parts)
    return text


def derived(result: Any, inputs: object, none_too: bool = True) -> Any:
    """Marks text that was made from `inputs`, if one of them is missing."""
    return Text(result) if isinstance(result, str) and _holds(inputs, none_too) else result


def following(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """The filter `name`, passing the mark on."""
    at = int(hasattr(function, "jinja_pass_arg"))

    def call(*args: Any, **kwargs: Any) -> Any:
        if name == "int":
            has_default = len(args) > 1 or "default" in kwargs
            result = function(*args, **kwargs)
            return _Zero() if result == 0 and not has_default and _holds(args[0]) else result
        if name in ("indent", "trim") and isinstance(args[0], Text):
            text = Text(function(*args, **kwargs))
            text.twin = function(args[0].twin, *args[1:], **kwargs)
            return text
        inputs = args[at:] if name == "format" else args[at : at + 1]
        return derived(function(*map(unmarked, args), **kwargs), inputs, name not in DATA_FILTERS.split())

    if at:
        vars(call)["jinja_pass_arg"] = getattr(function, "jinja_pass_arg", None)
    return call


def marking_absence(get: Callable[..., Any]) -> Callable[..., Any]:
    """`pillar.get`, `grains.get` and `config.get` give empty text for a key that is not there."""

    def call(*args: Any, **kwargs: Any) -> Any:
        found = get(*args, **kwargs)
        if found == "" and len(args) < 2 and "default" not in kwargs:
            return Text() if get(*args, **kwargs, default=None) is None else found
        return found

    return call


def flag_states(states: object, twins: object) -> None:
    """Gives `KEY` to each state whose twin has the marker, with the name of the argument."""
    if not isinstance(states, dict) or not isinstance(twins, dict) or len(states) != len(twins):
        return
    for (state_id, body), (twin_id, twin) in zip(states.items(), twins.items(), strict=True):
        if state_id == "extend":
            flag_states(body, twin)
        elif isinstance(body, dict) and isinstance(twin, dict):
            for function, arguments in body.items():
                given = twin.get(function)
                if isinstance(arguments, list) and (name := _marked_argument(twin_id, given)):
                    # A copy, as an anchor may share the list with another state.
                    body[function] = [*arguments, {KEY: name}]


def _marked_argument(state_id: object, arguments: object) -> str | None:
    maps = [item for item in arguments if isinstance(item, dict)] if isinstance(arguments, list) else []
    named = {"name": state_id, **{key: value for item in maps for key, value in item.items()}}
    return next((str(key) for key, value in named.items() if _MARKER in repr(value)), None)
