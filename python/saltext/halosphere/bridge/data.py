"""The minion data cache, which the master matches grain and pillar targets against."""

from functools import cached_property
from typing import Any

import salt.cache
import salt.utils.verify
import salt.version
from salt.exceptions import SaltDeserializationError

from saltext.halosphere.link import pack

# Salt 3008 has the banks `grains` and `pillar`, keyed by id. Before it, each id has a bank with one key.
SPLIT_BANKS = salt.version.__saltstack_version__.major >= 3008


class DataCache:
    """Reaches the driver directly, since another process's writes must not hide behind `memcache`."""

    def __init__(self, opts: dict[str, Any]) -> None:
        self._opts = opts
        self.enabled = bool(opts.get("minion_data_cache"))

    @cached_property
    def _cache(self) -> Any:
        return salt.cache.Cache(self._opts)

    @cached_property
    def _pillar_cache(self) -> Any:
        driver = self._opts.get("pillar.cache_driver")
        return salt.cache.Cache(self._opts, driver=driver) if driver else self._cache

    def store(self, id_: str, grains: dict[str, Any], pillar: dict[str, Any]) -> None:
        if not self.enabled:
            return
        if SPLIT_BANKS:
            self._pillar_cache.store("pillar", id_, pillar)
            self._cache.store("grains", id_, grains)
        else:
            self._cache.store(f"minions/{id_}", "data", {"grains": grains, "pillar": pillar})

    def remove(self, id_: str) -> None:
        if not self.enabled:
            return
        if SPLIT_BANKS:
            self._pillar_cache.flush("pillar", id_)
            self._cache.flush("grains", id_)
        else:
            self._cache.flush(f"minions/{id_}")

    def fetch(self, id_: str) -> tuple[dict[str, Any] | None, dict[str, Any] | None]:
        """Grains and pillar, each None when it is not cached or cannot be read."""
        if not self.enabled or not salt.utils.verify.valid_id(self._opts, id_):
            return None, None
        try:
            grains, pillar = self._fetch(id_)
        except (SaltDeserializationError, AttributeError):
            return None, None
        return grains if isinstance(grains, dict) else None, pillar if isinstance(pillar, dict) else None

    def _fetch(self, id_: str) -> tuple[Any, Any]:
        if not SPLIT_BANKS:
            data = self._cache.fetch(f"minions/{id_}", "data") or {}
            return data.get("grains") or None, data.get("pillar")
        pillar = self._pillar_cache.fetch("pillar", id_)
        present = pillar or self._pillar_cache.contains("pillar", id_)
        return self._cache.fetch("grains", id_) or None, pillar if present else None

    def listed(self) -> set[str]:
        """Ids that seem to have data. An id that is not listed has lost some; one that is listed may have."""
        if SPLIT_BANKS:
            return set(self._cache.list("grains")) & set(self._pillar_cache.list("pillar"))
        return set(self._cache.list("minions"))

    def cached(self, ids: list[str]) -> dict[str, dict[str, Any]]:
        found = {}
        for id_ in ids:
            grains, pillar = self.fetch(id_)
            if grains is not None or pillar is not None:
                found[id_] = {"grains": grains or {}, "pillar": pack(pillar or {})}
        return found
