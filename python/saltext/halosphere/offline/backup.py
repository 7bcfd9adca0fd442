"""Copies the store out and back in. A plain copy of its file would lack what is still in SQLite's log.

The operator's file is opened as the operator, and the store as the master's user.
"""

import contextlib
import json
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from salt.exceptions import SaltRunnerError

from saltext.halosphere import control, startup
from saltext.halosphere.bridge.keys import Owner
from saltext.halosphere.offline.site import Site, SiteError

STORE = "halosphere.db"
MARKER_NOTE = "backup/marker"


def backup(site: Site, args: dict[str, str]) -> dict[str, Any]:
    """Safe while the engine works. Never replaces a file."""
    store, path = site.state_dir / STORE, Path(args["file"])
    if not store.exists():
        raise SiteError(f"{store} does not exist; run this on the master whose engine was active")
    if os.path.lexists(path):
        raise SiteError(f"{path} exists; name a new file")
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        try:
            site.become_the_masters_user()
            with _draft(site) as draft:
                with _database(store, "cannot be copied") as db:
                    db.execute("VACUUM INTO ?", [str(draft)])
                _add_marker(site, draft)
                objects, _ = _examine(draft, store)
                with draft.open("rb") as copy:
                    shutil.copyfileobj(copy, file)
            file.flush()
            os.fsync(file.fileno())
        except BaseException:
            with contextlib.suppress(OSError):  # What may be left is refused by `restore`.
                path.unlink()
            raise
    return {"file": path, "objects": objects}


def restore(site: Site, args: dict[str, str]) -> dict[str, Any]:
    """The store that was there is kept under another name."""
    store, path = site.state_dir / STORE, Path(args["file"])
    if os.path.exists(f"{path}-wal"):
        raise SiteError(f"{path} lacks what is in {path}-wal; make a whole copy with `halosphere backup`")
    with path.open("rb") as file:
        site.become_the_masters_user()
        if site.engine_runs() and not _stands_idle(site):
            raise SiteError(
                "the engine is using its store. Stop the master, or restart it with another in `active_on`"
            )
        site.state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        with _draft(site) as draft:
            with draft.open("wb") as copy:
                shutil.copyfileobj(file, copy)
                copy.flush()
                os.fsync(copy.fileno())
            objects, marker = _examine(draft, path)
            aside = Path(f"{store}.replaced-{datetime.now(timezone.utc):%Y%m%dT%H%M%S%f}")
            # The old store's log would be applied to the new one.
            for suffix in ("-wal", "-shm", ""):
                with contextlib.suppress(FileNotFoundError):
                    os.rename(f"{store}{suffix}", f"{aside}{suffix}")
            os.link(draft, store)
    if marker:
        _adopt_marker(site, marker)
    return {"store": store, "objects": objects, "replaced": aside if aside.exists() else None}


def _add_marker(site: Site, copy: Path) -> None:
    if site.marker.exists():
        with _database(copy, "cannot be written") as db, db:
            db.execute("REPLACE INTO notes VALUES (?, ?)", [MARKER_NOTE, json.dumps(site.marker.read_text())])


def _adopt_marker(site: Site, marker: str) -> None:
    """Keys that were copied from the other master would pass for minions', and take every object's id."""
    if Owner.US not in site.keys().owners().values():
        draft = startup.private_folder(site.marker.parent) / ".restored"
        with draft.open("w") as file:
            file.write(marker)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(site.marker)


def _stands_idle(site: Site) -> bool:
    try:
        return not control.ask(site.opts, "status")["active"]
    except SaltRunnerError:
        return False


@contextlib.contextmanager
def _draft(site: Site) -> Iterator[Path]:
    """An empty file beside the store, for its owner alone."""
    with tempfile.TemporaryDirectory(prefix="draft-", dir=site.state_dir) as folder:
        Path(folder, STORE).touch(0o600)
        yield Path(folder, STORE)


@contextlib.contextmanager
def _database(path: Path, fault: str, shown: Path | None = None) -> Iterator[sqlite3.Connection]:
    try:
        with contextlib.closing(sqlite3.connect(path)) as db:
            yield db
    except sqlite3.Error as error:
        raise SiteError(f"{shown or path} {fault} ({error}); nothing was changed") from None


def _examine(path: Path, shown: Path) -> tuple[int, str | None]:
    """How many objects it holds, and the marker of the master that it came from."""
    with _database(path, "is not a whole store of Halosphere's", shown) as db:
        if (verdict := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise sqlite3.DatabaseError(verdict)
        (objects,) = db.execute("SELECT count(*) FROM objects WHERE removed IS NULL").fetchone()
        marker = db.execute("SELECT value FROM notes WHERE key = ?", [MARKER_NOTE]).fetchone()
        return objects, marker and json.loads(marker[0])
