"""The `salt` object of a template: the allow-list of functions."""

import posixpath
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
import salt.serializers.json
import salt.serializers.yaml
import salt.template
import salt.utils.data
import salt.utils.stringutils
import salt.utils.yaml

from .errors import RenderError
from .files import Tree
from .library import Function, Library
from .missing import marking_absence, unmarked
from .pure import pure_functions
from .scope import Scope
from .sharing.calls import recording
from .size import parsed

_SERIALIZERS = {"json": salt.serializers.json, "yaml": salt.serializers.yaml}


def refusal(kind: str, name: str) -> str:
    return (
        f"{kind} '{name}' is not available to vSphere objects, whose SLS is rendered on the master. "
        "Put the value in pillar, or keep this SLS from objects in the top file"
    )


class Functions:
    """Templates see no attribute that starts with an underscore.

    `others` gives the functions that are not on the list. Pillar has it; states do not.
    """

    def __init__(self, library: Library, scope: Scope, others: Callable[[], Any] | None = None) -> None:
        self._library = library
        self._scope = scope
        self._others = others
        self._table: dict[str, Function] = {
            **library.functions,
            "config.get": scope.config_get,
            "config.option": scope.config_option,
            "config.items": lambda: scope.opts,
            "pillar.items": self._pillar_items,
            "pillar.data": self._pillar_items,
            "pillar.ls": lambda *keys: list(self._pillar_items(*keys)),
            "test.echo": lambda text: text,
            "test.ping": lambda: True,
            "test.true": lambda: True,
            "test.false": lambda: False,
        }

    def __contains__(self, name: object) -> bool:
        return name in self._table or (
            self._others is not None and "." in str(name) and name in self._others()
        )

    def __getitem__(self, name: str) -> Any:
        if name in self._table:
            self._library.point_at(self._scope, self._table)
            reads = self._scope.reads
            return self._table[name] if reads is None else recording(name, self._table[name], reads)
        if "." not in name:
            return _Module(self, name)
        if self._others is not None:
            return self._others()[name]
        return jinja2.StrictUndefined(hint=refusal("function", name))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or "." in name:
            raise AttributeError(name)
        return _Module(self, name)

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401

    def _confirm_top(self, target: Any, entries: Any, nodegroups: Any = None) -> bool:
        self._library.point_at(self._scope, self._table)
        return self._library.confirm_top(target, entries, nodegroups)

    def _pillar_items(self, *keys: str, unmask: object = None, **other_pillar: Any) -> Any:
        if any(value not in (None, self._scope.opts.get(key)) for key, value in other_pillar.items()):
            if self._others is not None:
                return self._others()["pillar.items"](*keys, **other_pillar)
            raise RenderError(
                "An object's SLS cannot read another pillar than its own. Give the job a pillarenv instead"
            )
        return self["pillar.item"](*keys) if keys else self._scope.pillar


def top_matchers(functions: Functions) -> dict[str, Function]:
    """What Salt's compilers expect of a matcher loader."""
    return {"confirm_top.confirm_top": functions._confirm_top}


class _Module:
    """`salt.pillar.get` for `salt['pillar.get']`."""

    def __init__(self, functions: Functions, name: str) -> None:
        self._functions = functions
        self._name = name

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        try:
            return self._functions[f"{self._name}.{name}"]
        except KeyError:
            raise AttributeError(name) from None


def add_state_helpers(functions: Functions, tree: Tree, renderers: Mapping[str, Function]) -> None:
    """Adds the helpers whose originals would build a file client or a loader that knows no allow-list."""

    def folders(saltenv: str = "base") -> list[str]:
        parents = {posixpath.dirname(path) for path in tree.file_list(saltenv)}
        return sorted({str(up) for parent in parents for up in (Path(parent), *Path(parent).parents)})

    def renderer(
        path: str | None = None,
        string: str | None = None,
        default_renderer: str = "jinja|yaml",
        **kwargs: Any,
    ) -> Any:
        if bool(path) == bool(string):
            raise RenderError("slsutil.renderer takes either a path or a string")
        template = ":string:"
        if path:
            saltenv = kwargs.get("saltenv", "base")
            template = tree.cache_file(path, saltenv) if path.startswith("salt://") else ""
            if not template:
                raise RenderError(f"slsutil.renderer: {path} is not on the file server (salt://)")
        result = salt.template.compile_template(
            template, renderers, default_renderer, [], [], input_data=string or "", **kwargs
        )
        return result.read() if hasattr(result, "read") else result

    def defaults_get(key: str, default: Any = "") -> Any:
        formula, _, inner = key.partition(":")
        path = tree.find(f"{formula}/defaults.yaml", "base") or tree.find(f"{formula}/defaults.json", "base")
        data = (
            (parsed(Path(path).read_text("utf-8"), salt.utils.yaml.safe_load, path) or {}) if path else None
        )
        return salt.utils.data.traverse_dict_and_list(data, inner, default) if inner else data

    def serialize(serializer: str, obj: Any, **options: Any) -> Any:
        return _serializer(serializer).serialize(unmarked(obj), **options)

    def deserialize(serializer: str, stream_or_string: str | bytes, **options: Any) -> Any:
        parse = partial(_serializer(serializer).deserialize, **options)
        text = salt.utils.stringutils.to_unicode(unmarked(stream_or_string))
        return parsed(text, parse, "The text of slsutil.deserialize", serializer == "yaml")

    slsutil, table = functions._library.modules["slsutil"], functions._table
    table.update(
        {
            **pure_functions(functions._scope),
            **{name: marking_absence(table[name]) for name in ("pillar.get", "grains.get", "config.get")},
            "cp.list_master": lambda saltenv="base", prefix="": [
                path for path in tree.file_list(saltenv) if path.startswith(prefix)
            ],
            "cp.list_master_dirs": folders,
            "cp.list_states": lambda saltenv="base": list(tree.list_states(saltenv)),
            "defaults.get": defaults_get,
            "slsutil.renderer": renderer,
            "slsutil.serialize": serialize,
            "slsutil.deserialize": deserialize,
            "slsutil.file_exists": slsutil.file_exists,
            "slsutil.dir_exists": slsutil.dir_exists,
            "slsutil.path_exists": slsutil.path_exists,
            "slsutil.findup": slsutil.findup,
        }
    )


def _serializer(name: str) -> Any:
    if name not in _SERIALIZERS:
        raise RenderError(refusal("The serializer", name))
    return _SERIALIZERS[name]
