"""The files and the site data as one group of calls sees them."""

from typing import Any

from .files import Tree
from .pillar import PillarSources
from .renderers import Shared
from .revision import digest
from .sharing import trees
from .sharing.reads import FileName


class Reading:
    def __init__(self, shared: Shared, site: dict[str, Any], states: Tree, pillar: PillarSources) -> None:
        self.shared, self.site, self.states, self.pillar = shared, site, states, pillar
        self._looked: dict[FileName, tuple[str, object]] = {}

    def look(self, name: FileName) -> str:
        if name not in self._looked:
            self._looked[name] = self._look_now(name)
        return self._looked[name][0]

    def is_unchanged(self, name: FileName) -> bool:
        is_file = self._looked[name][1] is not None
        return not is_file or self._looked[name] == self._look_now(name)

    def _look_now(self, name: FileName) -> tuple[str, object]:
        if name[0] == "site":
            return digest(self.site), None
        if name[0] == "states":
            found, changed = trees.answer(self.states, name[1:])
        else:
            found, changed = trees.answer(self.pillar.tree(self.pillar.roots(name[1])), name[2:])
        return digest(found), changed
