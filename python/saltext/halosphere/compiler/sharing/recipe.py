"""Compiles an object's states together with a recipe, by which the engine can make those of others."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from types import FunctionType
from typing import Any, NoReturn

import salt.state
import salt.template

from saltext.halosphere.compiler.files import Tree
from saltext.halosphere.compiler.functions import Functions, add_state_helpers
from saltext.halosphere.compiler.memo import copied
from saltext.halosphere.compiler.renderers import Renderers, Shared
from saltext.halosphere.compiler.scope import Scope
from saltext.halosphere.compiler.state_argument import KeepingStates
from saltext.halosphere.compiler.states import Result

from .parts import Part
from .reads import Reads, Recorded
from .trees import RecordingTree


class _Hole:
    """Stands for a value while Salt compiles. Salt does compare values to find a state by its name."""

    def __init__(self, part: int, place: int) -> None:
        self.source = part, place

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError("Salt's compiler looked at a value")

    __eq__ = __ne__ = __hash__ = __bool__ = __str__ = __repr__ = _refuse


def _through_renderers(path: str, renderers: Any, *args: Any, **kwargs: Any) -> Any:
    return renderers.render_sls(path, renderers, *args, **kwargs)


def _with_own_compile_template(method: Any) -> Callable[..., Any]:
    """A copy of one of Salt's methods, which leaves Salt's own as it is."""
    space = {**vars(salt.state), "compile_template": _through_renderers}
    return FunctionType(method.__code__, space, method.__name__, method.__defaults__, method.__closure__)


_render_state = _with_own_compile_template(salt.state.BaseHighState.render_state)


class RecordingStates(KeepingStates):
    def __init__(
        self, shared: Shared, tree: Tree, scope: Scope, state_top: str, tops: Callable[[], Any], reads: Reads
    ) -> None:
        self._reads = scope.reads = reads
        self._recorded: Recorded | None = None
        self._parts: list[Part] = []
        self._holes: list[tuple[int, str, int, int]] | None = None
        reads.value("pillar", ("_errors",))
        reads.value("grain", ("state_runs_disabled",))
        if shared.master["master_tops"]:
            reads.give_up()
        super().__init__(shared, RecordingTree(tree, scope, "states"), scope, state_top, tops)
        self.state.rend.render_sls = self._render_sls

    def render_state(self, sls: str, *args: Any, **kwargs: Any) -> Any:
        self._rendered.add(str(sls))
        return _render_state(self, sls, *args, **kwargs)

    def _render_sls(self, path: str, *args: Any, **kwargs: Any) -> Any:
        *_, saltenv, sls = args
        reads = self._scope.reads = self._reads.for_part()
        try:
            self.client.get_state(sls, saltenv)
            data = salt.template.compile_template(path, *args, **kwargs)
        finally:
            self._scope.reads = self._reads
        part = Part(data, reads)
        self._parts.append(part)
        self._reads.part(saltenv, sls, part.shape)
        if part.reads is None:
            self._reads.give_up()
        return data

    def _chunks(self, high: dict[str, Any]) -> Result:
        self._recorded = self._reads.recorded()
        if self._recorded is not None:
            with suppress(TypeError):
                result = super()._chunks(self._with_holes(high))
                if "errors" not in result:
                    return {"value": self._take_holes(result["value"])}
        return super()._chunks(high)

    def _with_holes(self, high: dict[str, Any]) -> dict[str, Any]:
        with ExitStack() as stack:
            for number, part in enumerate(self._parts):
                stack.enter_context(part.holding([_Hole(number, place) for place in range(len(part.values))]))
            return copied(high)

    def _take_holes(self, chunks: list[dict[str, Any]]) -> list[dict[str, Any]]:
        self._holes = [
            (number, key, *value.source)
            for number, chunk in enumerate(chunks)
            for key, value in chunk.items()
            if isinstance(value, _Hole)
        ]
        return [{k: None if isinstance(v, _Hole) else v for k, v in chunk.items()} for chunk in chunks]

    def compile(self, show: str, mods: object, exclude: object) -> Result:
        result = super().compile(show, mods, exclude)
        # Whether it is shared was settled when the holes were made.
        reads = self._reads.recorded() if result.get("no_top") else self._recorded
        if "errors" in result or reads is None:
            return result
        parts = [part.describe() for part in self._parts]
        return {**result, "recipe": {"reads": reads, "parts": parts, "holes": self._holes}}


def render_part(
    shared: Shared, tree: Tree, scope: Scope, reads: Reads, saltenv: str, sls: str
) -> Result | None:
    """One SLS as a highstate renders it. None if only a whole compile can tell what comes of it."""
    scope.reads, tree = reads, RecordingTree(tree, scope, "states")
    functions = Functions(shared.library, scope)
    renderers = Renderers(shared, scope, functions, tree)
    add_state_helpers(functions, tree, renderers)
    try:
        path, renderer = tree.get_state(sls, saltenv)["dest"], shared.master["renderer"]
        data = salt.template.compile_template(path, renderers, renderer, [], [], saltenv, sls)
    except Exception:
        return None
    part = Part(data, reads)
    return None if part.reads is None else part.describe()
