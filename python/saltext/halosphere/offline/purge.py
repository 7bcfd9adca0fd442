"""Removes what the engine put on the master. The marker goes last, so a purge can always be rerun."""

import contextlib
import shutil
from pathlib import Path
from typing import Any

import salt.utils.process
from salt.exceptions import SaltDeserializationError

from saltext.halosphere.bridge.data import DataCache
from saltext.halosphere.bridge.keys import Owner
from saltext.halosphere.offline.site import Site, SiteError


def purge(site: Site, args: dict[str, bool]) -> dict[str, Any]:
    site.become_the_masters_user()
    if not args["dry_run"] and (site.engine_runs() or (site.block is not None and _master_runs(site))):
        raise SiteError(
            "the engine is running or enabled, and would put everything back. Stop the master, or take "
            "halosphere out of `engines` and restart it; then purge"
        )
    # The cache may have been on when the engine wrote to it.
    keys, data = site.keys(), DataCache({**site.opts, "minion_data_cache": True})
    owners, listed = keys.owners(), data.listed()
    ours = sorted(id_ for id_, owner in owners.items() if owner is Owner.US)
    strays = [id_ for id_ in listed - owners.keys() if _is_an_object(data, id_)]
    store = [site.state_dir / f"halosphere.db{suffix}" for suffix in ("", "-wal", "-shm")]
    files = [site.run_dir, *(store if args["store"] else []), site.marker.with_name("writer"), site.marker]
    files = [path for path in files if path.exists()]
    kept = store[0] if store[0].exists() and not args["store"] else None
    if not args["dry_run"]:
        for id_ in ours:
            if keys.owner(id_) is Owner.US:
                data.remove(id_)
                keys.remove(id_)
        for id_ in strays:
            data.remove(id_)
        for path in files:
            shutil.rmtree(path) if path == site.run_dir else path.unlink()
        for folder in (site.marker.parent, Path(site.opts["pki_dir"], "halosphere")):
            with contextlib.suppress(OSError):  # It stays while it holds anything.
                folder.rmdir()
    cached = sorted({*strays, *listed.intersection(ours)})
    return {"dry_run": args["dry_run"], "keys": ours, "cache": cached, "files": files, "store_kept": kept}


def _master_runs(site: Site) -> bool:
    """It starts an engine that has ended again."""
    try:
        return bool(salt.utils.process.os_is_running(int(Path(site.opts["pidfile"]).read_text())))
    except (FileNotFoundError, ValueError):
        return False


def _is_an_object(data: DataCache, id_: str) -> bool:
    try:
        grains, _ = data.fetch(id_)
    except (SaltDeserializationError, AttributeError):
        return False
    return grains is not None and grains.get("os_family") == "vSphere" and "vsphere" in grains
