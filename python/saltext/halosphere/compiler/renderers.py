"""The allow-list of renderers, in the shape of Salt's render loader."""

import io
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, cast

import salt.renderers.json
import salt.utils.templates

from . import missing
from .blocks import by_blocks
from .borrow import private_copy
from .errors import RenderError, withheld
from .files import Tree
from .functions import Functions, refusal
from .library import Function, Library
from .memo import Memo
from .scope import Scope
from .size import parsed
from .templates import Templates

_OWN = ("jinja", "yaml", "json")


class Shared:
    """What all objects share. It holds code and pure results, and no object's data under another's key."""

    def __init__(self, master: dict[str, Any], library: Library | None = None) -> None:
        self.master = master
        self.memo = Memo()
        self.library = library or Library(master)
        self.templates = Templates(master, self.memo)
        self.yaml = private_copy("salt.renderers.yaml", self)
        vars(self.yaml)["__opts__"] = {"use_yamlloader_old": master.get("use_yamlloader_old")}


class Renderers(Mapping[str, Function]):
    """Raises for a renderer that it lacks. On a `KeyError` Salt would take the file to be empty.

    `others` gives the renderers that are not on the list. Pillar has it; states do not.
    """

    # For a compile that records: what Salt calls in place of `compile_template`.
    render_sls: Function

    def __init__(
        self,
        shared: Shared,
        scope: Scope,
        functions: Functions,
        tree: Tree,
        others: Callable[[], Any] | None = None,
    ) -> None:
        self._shared = shared
        self._scope = scope
        self._functions = functions
        self._tree = tree
        self._others = others

    def __iter__(self) -> Iterator[str]:
        return iter(_OWN)

    def __len__(self) -> int:
        return len(_OWN)

    def __getitem__(self, name: str) -> Function:
        allowed, denied = (self._shared.master[f"renderer_{kind}list"] for kind in ("white", "black"))
        if (allowed and name not in allowed) or (denied and name in denied):
            raise RenderError(
                f"The renderer '{name}' is disallowed by renderer_whitelist or renderer_blacklist"
            )
        renderer: Any
        if name in _OWN:
            renderer = getattr(self, f"_{name}")
        elif self._others is None:
            raise RenderError(refusal("The renderer", name))
        elif name in self._others():
            renderer = self._others()[name]
        else:
            raise RenderError(f"The renderer '{name}' is not available on the master")
        return cast(Function, renderer)

    def _jinja(
        self, source: Any, saltenv: str = "base", sls: str = "", argline: str = "", **variables: Any
    ) -> io.StringIO:
        if argline not in ("", "-s"):
            raise RenderError(f"Unknown renderer option: {argline}")
        variables.pop("renderers", None)

        def render(text: str, context: dict[str, Any], _path: object) -> str:
            return self._shared.templates.render(text, context, self._tree, self._others is None, scope.reads)

        scope = self._scope
        result = salt.utils.templates.wrap_tmpl_func(render)(
            source,
            from_str=True,
            to_str=True,
            salt=self._functions,
            grains=scope.grains,
            pillar=scope.pillar,
            opts=scope.opts,
            proxy={},
            saltenv=saltenv,
            sls=sls,
            **variables,
        )
        if not result["result"]:
            raise RenderError(f"Jinja error: {withheld(RuntimeError(result['data']), f'Rendering {sls}')}")
        return missing.Output(result["data"])

    def _yaml(self, source: Any, saltenv: str = "base", sls: str = "", **_: object) -> Any:
        return self._parse("yaml", source, sls, lambda text: self._shared.yaml.render(text, saltenv, sls))

    def _json(self, source: Any, _saltenv: str = "base", sls: str = "", **_: object) -> Any:
        return self._parse("json", source, sls, salt.renderers.json.render)

    def _parse(self, kind: str, source: Any, sls: str, parse: Callable[[str], Any]) -> Any:
        text = source if isinstance(source, str) else source.read()
        twin = getattr(source, "twin", None)

        where = f"The SLS {sls}" if sls else "A top file or template"

        def read_block(block: str) -> Any:
            return self._shared.memo.get(("block", block), lambda: parsed(block, parse, where))

        def read() -> Any:
            data = by_blocks(text, read_block) if kind == "yaml" else None
            data = data or parsed(text, parse, where, kind == "yaml")
            if twin is not None:
                # If only the twin does not parse, the missing value was no argument's.
                with suppress(Exception):
                    missing.flag_states(data, parse(twin))
            return data

        return self._shared.memo.get((kind, text, twin), read)
