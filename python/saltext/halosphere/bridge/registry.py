"""Makes ids targets, and unmakes them.

Some releases match a grain target against every key with no cached data, so data comes first and goes last.
"""

import re
from functools import cached_property
from typing import Any

import salt.payload

from saltext.halosphere.bridge.data import DataCache
from saltext.halosphere.bridge.keys import Keys, Owner, open_keys

# An id names a file, and the cache adds a suffix to it.
VALID_ID = re.compile(r"[a-z0-9_-][a-z0-9._-]{0,249}")
# Each `keys` call reads the cached data of this many ids, in turn. The rest are only looked for in a listing.
READ_PER_CALL = 25
FOREIGN = (Owner.MINION, Owner.OTHER)
TAKEN = "a key that is not Halosphere's has this id"


class Registry:
    def __init__(self, opts: dict[str, Any]) -> None:
        self._opts = opts
        self._data = DataCache(opts)
        self._unread: list[str] = []
        self._damaged: set[str] = set()

    @cached_property
    def _keys(self) -> Keys:
        return open_keys(self._opts)

    def keys(self) -> dict[str, list[str]]:
        owners = self._keys.owners()
        ours = {id_ for id_, owner in owners.items() if owner is Owner.US}
        return {
            "ours": sorted(ours),
            "foreign": sorted(id_ for id_, owner in owners.items() if owner in FOREIGN),
            "minions": sorted(id_ for id_, owner in owners.items() if owner is Owner.MINION),
            "uncached": sorted(self._uncached(ours)),
            "contested": sorted(ours & self._keys.denied()),
        }

    def _uncached(self, ours: set[str]) -> set[str]:
        if not ours or not self._data.enabled:
            return set()
        unread = self._unread or list(ours)
        turn, self._unread = unread[:READ_PER_CALL], unread[READ_PER_CALL:]
        self._damaged &= ours
        # Whatever damaged one entry, such as `cache.clear_all`, has seldom stopped there.
        if not all(map(self._is_whole, ours.intersection(turn) - self._damaged)):
            self._damaged = {id_ for id_ in ours if not self._is_whole(id_)}
        return self._damaged | (ours - self._data.listed())

    def _is_whole(self, id_: str) -> bool:
        return None not in self._data.fetch(id_)

    def register(self, objects: list[dict[str, Any]]) -> dict[str, dict[str, str]]:
        keys, refused = self._keys, {}
        for entry in objects:
            try:
                reason = self._register(keys, entry["id"], entry["grains"], entry.get("pillar"))
            except Exception as error:
                reason = f"its key or cached data could not be written: {error}"
            if reason:
                refused[entry["id"]] = reason
        return {"refused": refused}

    def _register(self, keys: Keys, id_: str, grains: dict[str, Any], pillar: bytes | None) -> str | None:
        if not VALID_ID.fullmatch(id_):
            return "an id has at most 250 of `a-z 0-9 . _ -`, and does not start with a dot"
        owner = keys.owner(id_)
        if owner in FOREIGN:
            return TAKEN
        data = (grains, salt.payload.loads(pillar) if pillar else {})
        self._data.store(id_, *data)
        self._damaged.discard(id_)
        if owner is Owner.US:
            return None
        keys.add(id_)
        if keys.owner(id_) is not Owner.US:
            self._remove_if_an_object(id_)
            return TAKEN
        # Deleting any key makes the master flush all data that has no key yet.
        if self._data.enabled and not self._is_whole(id_):
            self._data.store(id_, *data)
        return None

    def unregister(self, ids: list[str]) -> None:
        for id_ in filter(VALID_ID.fullmatch, ids):
            if self._keys.owner(id_) is Owner.US:
                self._keys.remove(id_)
                self._data.remove(id_)
            else:
                self._remove_if_an_object(id_)

    def _remove_if_an_object(self, id_: str) -> None:
        """An object's data must not pass to whoever takes its id next. A minion's data stays."""
        grains, _ = self._data.fetch(id_)
        if grains and grains.get("os_family") == "vSphere":
            self._data.remove(id_)
