"""Renders the states once for all objects that have the same SLS and pillar, and agree on the grains read."""

import pickle
from typing import Any

from saltext.halosphere.compiler.memo import copied
from saltext.halosphere.compiler.reads import EVERYTHING, Path, value_at
from saltext.halosphere.compiler.state_argument import KeepingStates
from saltext.halosphere.compiler.states import Result

from .views import CandidateTree

_MOST_KEPT = 64
# Salt's compiler reads this one itself.
_ALWAYS_READ = ("state_runs_disabled",)


class Renders:
    """Of one tree of files. Two renders that read the same values go the same way, so they read no others."""

    def __init__(self) -> None:
        self._kept: dict[tuple[bytes, tuple[Path, ...], bytes], tuple[Result, bool]] = {}
        self._paths: dict[tuple[Path, ...], None] = {}

    def get(self, common: bytes, grains: dict[str, Any]) -> tuple[Result, bool] | None:
        found = (self._kept.get((common, paths, _values(grains, paths))) for paths in self._paths)
        return next(filter(None, found), None)

    def put(
        self, common: bytes, grains: dict[str, Any], read: set[Path], render: tuple[Result, bool]
    ) -> None:
        if EVERYTHING in read:
            return
        if len(self._kept) >= _MOST_KEPT:
            self._kept.clear()
            self._paths.clear()
        paths = tuple(sorted({*read, _ALWAYS_READ}))
        self._paths[paths] = None
        self._kept[common, paths, _values(grains, paths)] = render


def _values(grains: dict[str, Any], paths: tuple[Path, ...]) -> bytes:
    return pickle.dumps([value_at(grains, path) for path in paths])


class SharingStates(KeepingStates):
    """The top file is still rendered and matched for each object."""

    renders: Renders

    def _compile_matches(self, matches: dict[str, Any], show: str, named: bool, exclude: object) -> Result:
        scope, tree = self._scope, self.client
        # As they are now: the top file may have changed them.
        opts = {key: value for key, value in scope.opts.items() if key not in ("id", "grains", "pillar")}
        common = pickle.dumps((matches, scope.pillar, opts))
        watched = tree if isinstance(tree, CandidateTree) else None
        if kept := self.renders.get(common, scope.grains):
            if watched:
                watched.touched |= kept[1]
            return kept[0]
        grains, scope.reads = copied(scope.grains), set()
        result = super()._compile_matches(matches, show, named, exclude)
        if "errors" not in result:
            self.renders.put(common, grains, scope.reads, (result, bool(watched and watched.touched)))
        return result
