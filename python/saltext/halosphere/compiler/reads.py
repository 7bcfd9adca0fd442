"""What a render has read of its object, so that a plan can share it among objects that agree on that.

A template reaches its object only through the names `grains`, `pillar`, `opts` and `salt`, and through
`show_full_context`. Pillar always counts as read in full. Whatever is not known to be harmless counts as
having read everything.
"""

from collections.abc import Iterator
from typing import Any

from jinja2 import nodes

# Keys that lead into the grains. The empty path is all of them, the id included.
Path = tuple[str, ...]
EVERYTHING: Path = ()

_REVEALING = {"opts", "show_full_context", "lipsum"}
# Their answers follow from their arguments, the pillar and the files.
_IMPERSONAL_MODULES = {
    "pillar",
    "defaults",
    "slsutil",
    "cp",
    "hashutil",
    "log",
    "test",
    "pkg",
    "file",
    "salt_version",
}


def is_impersonal(function: str) -> bool:
    return function.partition(".")[0] in _IMPERSONAL_MODULES or function == "network.ip_in_subnet"


def of_template(node: Any, varying: frozenset[str]) -> Iterator[Path]:
    """Every path that the template could read, whichever branches it takes."""
    if (found := _path(node)) is not None:
        path, defaults = found
        yield path
    else:
        defaults = list(node.iter_child_nodes())
        is_revealing = isinstance(node, nodes.Name) and node.name in _REVEALING
        if is_revealing or (isinstance(node, nodes.Filter) and node.name in varying):
            yield EVERYTHING
    for child in defaults:
        yield from of_template(child, varying)


def _path(node: Any) -> tuple[Path, list[Any]] | None:
    """For `grains.a['b'].get('c', default)`: the keys, and the other expressions in it."""
    if isinstance(node, nodes.Name):
        return (EVERYTHING, []) if node.name == "grains" else None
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
    return (*found[0], key), [*found[1], *others]


def _is_get(node: Any) -> bool:
    return (
        isinstance(node, nodes.Call)
        and isinstance(node.node, nodes.Getattr)
        and node.node.attr == "get"
        and bool(node.args)
        and isinstance(node.args[0], nodes.Const)
        and not (node.kwargs or node.dyn_args or node.dyn_kwargs)
    )


def value_at(grains: Any, path: Path) -> tuple[int, list[Any]]:
    """How far the path leads, and what is there. Anything but a mapping is taken whole."""
    for depth, key in enumerate(path):
        if not isinstance(grains, dict):
            return depth, [grains]
        if key not in grains:
            return depth, []
        grains = grains[key]
    return len(path), [grains]
