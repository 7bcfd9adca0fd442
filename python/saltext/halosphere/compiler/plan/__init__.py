"""Compiles objects against candidate files and against today's. It has caches of its own."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import salt.payload

from saltext.halosphere.compiler.errors import CompilerError
from saltext.halosphere.compiler.files import FileServer, Tree
from saltext.halosphere.compiler.options import Options
from saltext.halosphere.compiler.pillar import ObjectPillar, PillarSources
from saltext.halosphere.compiler.renderers import Shared
from saltext.halosphere.compiler.scope import Scope
from saltext.halosphere.compiler.states import Result, pillar_failure

from .candidate import discard, prepare
from .sharing import Renders, SharingStates
from .views import CandidatePillar, CandidateTree

__all__ = ["Plan", "discard", "prepare"]

# Seconds after which a call answers for the objects that it has done, so that jobs get their turn.
_SLICE = 0.25

Target = Mapping[str, Any]


@dataclass
class _Side:
    states: Tree
    pillar: PillarSources
    renders: Renders = field(default_factory=Renders)


class Plan:
    def __init__(
        self,
        shared: Shared,
        options: Options,
        server: FileServer,
        candidate: Mapping[str, Any],
        scope: Callable[[Target, dict[str, Any]], Scope],
        tops: Callable[[], Any],
    ) -> None:
        master, optional = shared.master, options.optional_ext_pillars
        self._shared, self._candidate, self._scope, self._tops = shared, candidate, scope, tops
        self._state_top = options.state_top or master["state_top"]
        self._today = _Side(Tree(server), PillarSources(master, optional))
        self._tree = CandidateTree(master, candidate, self._today.states)
        self._planned = _Side(self._tree, CandidatePillar(master, optional, candidate["pillar"]))

    def compare(self, targets: list[Target]) -> dict[str, Any]:
        """For the first few `targets`: null if the edit does not reach it, or the places of its `sides`."""
        deadline = time.monotonic() + _SLICE
        places: dict[tuple[int, bytes], int] = {}
        sides: list[tuple[bytes, Result]] = []

        def place(pillar: bytes, result: Result) -> int:
            # A shared render is one value in memory. `sides` keeps it there, so no other takes its `id`.
            key = (id(result), pillar)
            if key not in places:
                places[key] = len(sides)
                sides.append((pillar, result))
            return places[key]

        objects: list[list[int] | None] = []
        for target in targets:
            both = self._both(target)
            objects.append([place(*side) for side in both] if both else None)
            if time.monotonic() > deadline:
                break
        return {"objects": objects, "sides": [{"pillar": pillar, **result} for pillar, result in sides]}

    def _both(self, target: Target) -> list[tuple[bytes, Result]] | None:
        """Today's pillar and states, and the planned ones. Each is rendered only once it is needed."""
        known, after = target.get("pillar"), None
        # With the pillar that the object has, most that the edit does not reach need no fresh one.
        if known and not self._candidate["pillar"]:
            after = self._states(self._planned, target, known)
            if not self._tree.touched:
                return None
        old = self._pillar(self._today, target)
        new = self._pillar(self._planned, target) if self._candidate["pillar"] else old
        is_same_pillar = old == new and "_errors" not in salt.payload.loads(new)
        if is_same_pillar and not (self._candidate["roots"] or self._candidate["remotes"]):
            return None
        if after is None or new != known:
            after = self._states(self._planned, target, new)
        if is_same_pillar and not self._tree.touched:
            return None
        return [(old, self._states(self._today, target, old)), (new, after)]

    def _pillar(self, side: _Side, target: Target) -> bytes:
        blob: bytes = salt.payload.dumps(
            ObjectPillar(self._shared, side.pillar, self._scope(target, {})).compile({})
        )
        return blob

    def _states(self, side: _Side, target: Target, blob: bytes) -> Result:
        pillar = salt.payload.loads(blob)
        if side is self._planned:
            # A glob, or a template that lists files, can tell that one was added or removed.
            self._tree.touched = not self._candidate["is_listed_alike"] or "_errors" in pillar
        if failure := pillar_failure(pillar):
            return failure
        scope = self._scope(target, pillar)
        states = SharingStates(self._shared, side.states, scope, self._state_top, self._tops)
        states.renders = side.renders
        try:
            return states.compile("low", None, None)
        except CompilerError as error:
            return {"errors": [str(error)]}
