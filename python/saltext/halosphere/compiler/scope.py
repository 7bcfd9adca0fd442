"""All that the templates of one object can see, for one call."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatch
from typing import Any

import salt.utils.data
import salt.utils.dictupdate

from .memo import copied
from .sharing.reads import Reads

_MISSING = object()


@dataclass
class Scope:
    """Nothing here but `site` outlives the call, so a template that changes it affects no other object."""

    id: str
    grains: dict[str, Any]
    pillar: dict[str, Any]
    site: Mapping[str, Any]
    saltenv: str | None = None
    pillarenv: str | None = None
    test: bool = False
    merge_lists: bool = False
    resolve: Callable[[Any], Any] = lambda value: value
    reads: Reads | None = None
    opts: dict[str, Any] = field(init=False)

    def __post_init__(self) -> None:
        self.opts = {
            "id": self.id,
            "grains": self.grains,
            "pillar": self.pillar,
            "saltenv": self.saltenv,
            "pillarenv": self.pillarenv,
            "test": self.test,
            # Formulas read this one to tell salt-ssh and salt-call from a minion.
            "__cli": "salt-minion",
        }

    @property
    def env(self) -> str:
        """What `__env__` stands for in `pillar_roots`."""
        return self.pillarenv or self.saltenv or "base"

    def config_get(
        self,
        key: str,
        default: Any = "",
        delimiter: str = ":",
        merge: str | None = None,
        omit_opts: bool = False,
        omit_pillar: bool = False,
        omit_master: bool = False,
        omit_grains: bool = False,
    ) -> Any:
        """Salt's `config.get`, with site data in the place of the master's config."""
        found = []
        for source in self._sources(omit_opts, omit_grains, omit_pillar, omit_master):
            value = salt.utils.data.traverse_dict_and_list(source, key, _MISSING, delimiter)
            if value is not _MISSING:
                found.append(copied(value) if merge is not None or source is self.site else value)
                if merge is None:
                    break
        if not found:
            return default
        strategy = "overwrite" if merge == "overwrite" else "recurse"
        merged = {"value": found.pop()}
        while found:
            merged = salt.utils.dictupdate.merge(
                merged, {"value": found.pop()}, strategy=strategy, merge_lists=self.merge_lists
            )
        return self.resolve(merged["value"])

    def config_option(
        self,
        value: str,
        default: Any = None,
        omit_opts: bool = False,
        omit_grains: bool = False,
        omit_pillar: bool = False,
        omit_master: bool = False,
        omit_all: bool = False,
        wildcard: bool = False,
    ) -> Any:
        """Salt's `config.option`: top-level keys only."""
        sources = [] if omit_all else self._sources(omit_opts, omit_grains, omit_pillar, omit_master)
        if wildcard:
            found = {k: v for source in sources[::-1] for k, v in source.items() if fnmatch(str(k), value)}
            return copied(found) or ({} if default is None else default)
        for source in sources:
            if value in source:
                return copied(source[value]) if source is self.site else source[value]
        return "" if default is None else default

    def _sources(self, *omitted: bool) -> list[Mapping[str, Any]]:
        sources = (self.opts, self.grains, self.pillar, self.site)
        return [source for source, omit in zip(sources, omitted, strict=True) if not omit]
