"""What a template can read through the names `grains`, `pillar` and `opts`, whichever branches it takes."""

from collections.abc import Iterator
from typing import Any

from jinja2 import nodes

from .reads import Path

_SOURCES = {"grains": "grain", "pillar": "pillar", "opts": "opts"}
# These show every variable, give random text, or tell which SLS came before or where a file lies.
_UNRECORDED = {"show_full_context", "lipsum", "rendered_sls", "tplpath", "tmplpath"}

Read = tuple[str, Path]


def reads_of(node: Any) -> Iterator[Read | None]:
    """Gives None for a use that cannot be recorded."""
    if (found := _path(node)) is not None:
        read, others = found
        yield read
    else:
        others = list(node.iter_child_nodes())
        if isinstance(node, nodes.Name) and node.name in _UNRECORDED:
            yield None
    for child in others:
        yield from reads_of(child)


def _path(node: Any) -> tuple[Read, list[Any]] | None:
    """For `grains.a['b'].get('c', default)`: the keys, and the other expressions in it."""
    if isinstance(node, nodes.Name):
        return ((_SOURCES[node.name], ()), []) if node.name in _SOURCES else None
    others = []
    if isinstance(node, nodes.Getattr):
        inner, key = node.node, node.attr
    elif isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Const):
        inner, key = node.node, node.arg.value
    elif _is_get(node):
        inner, key, others = node.node.node, node.args[0].value, node.args[1:]
    else:
        return None
    # A method, such as `items`, can see every key.
    if not isinstance(key, str) or hasattr(dict, key) or (found := _path(inner)) is None:
        return None
    (source, path), before = found
    return (source, (*path, key)), [*before, *others]


def _is_get(node: Any) -> bool:
    return (
        isinstance(node, nodes.Call)
        and isinstance(node.node, nodes.Getattr)
        and node.node.attr == "get"
        and bool(node.args)
        and isinstance(node.args[0], nodes.Const)
        and not (node.kwargs or node.dyn_args or node.dyn_kwargs)
    )
