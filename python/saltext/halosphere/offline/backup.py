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
from typing import Any, BinaryIO

from salt.exceptions import SaltRunnerError

from saltext.halosphere import control, startup
from saltext.halosphere.bridge.keys import Owner
from saltext.halosphere.offline.new_file import new_file
from saltext.halosphere.offline.site import Site, SiteError

STORE = "halosphere.db"
MARKER_NOTE = "backup/marker"
#: A store with this note may lack a later pause or waiver, so the engine starts with mending paused.
UNSURE_NOTE = "store/unsure"


def backup(site: Site, args: dict[str, str]) -> dict[str, Any]:
    """Safe while the engine works. Never replaces a file. Nothing has a name until it is whole."""
    store, path = site.state_dir / STORE, Path(args["file"])
    if not store.exists():
        raise SiteError(f"{store} does not exist; run this on the master whose engine was active")
    if os.path.lexists(path):
        raise SiteError(f"{path} exists; name a new file")
    if not path.parent.is_dir():
        raise SiteError(f"{path.parent} is not a folder; make it, or name a file in another")
    with new_file(path) as file:
        objects = site.call_as_the_masters_user(lambda: _copy_out(site, file))
    return {"file": path, "objects": objects}


def _copy_out(site: Site, file: BinaryIO) -> int:
    """Goes table by table, since SQLite's own ways to copy need a draft that has a name."""
    store = site.state_dir / STORE
    descriptor, name = tempfile.mkstemp(prefix="draft-", dir=site.state_dir)
    with open(descriptor, "rb") as draft, _database(Path(name), "cannot be copied", store) as db:
        os.unlink(name)
        db.execute("PRAGMA journal_mode = OFF")
        db.execute("ATTACH ? AS live", [str(store)])
        with db:
            db.execute("BEGIN")
            parts = (
                "SELECT type, name, sql FROM live.sqlite_master WHERE name NOT GLOB 'sqlite_*' ORDER BY rowid"
            )
            for kind, table, definition in db.execute(parts).fetchall():
                db.execute(definition)
                if kind == "table":
                    db.execute(f'INSERT INTO main."{table}" SELECT * FROM live."{table}"')
            db.execute(f"PRAGMA main.user_version = {db.execute('PRAGMA live.user_version').fetchone()[0]}")
            if site.marker.exists():
                _note(db, MARKER_NOTE, site.marker.read_text())
            # So that it is marked even if it is put in place by hand.
            _note(
                db, UNSURE_NOTE, f"the store is a backup from {datetime.now(timezone.utc):%Y-%m-%d %H:%M} UTC"
            )
        objects, _ = _examine(db)
        shutil.copyfileobj(draft, file)
    file.flush()
    return objects


def restore(site: Site, args: dict[str, str]) -> dict[str, Any]:
    """The store that was there is kept under another name."""
    store, path = site.state_dir / STORE, Path(args["file"])
    # A pipe will do.
    if path.is_dir() or not path.exists():
        raise SiteError(f"{path} is not a file; name one that `halosphere backup` wrote")
    if os.path.exists(f"{path}-wal"):
        raise SiteError(f"{path} lacks what is in {path}-wal; make a whole copy with `halosphere backup`")
    with path.open("rb") as file:
        site.become_the_masters_user()
        if site.engine_runs() and not _stands_idle(site):
            raise SiteError(
                "the engine is using its store. Stop the master, "
                "or name another master in `active_on` and restart this one"
            )
        site.state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        with _draft(site) as draft:
            with draft.open("wb") as copy:
                shutil.copyfileobj(file, copy)
                copy.flush()
                os.fsync(copy.fileno())
            with _database(draft, "is not a whole store of Halosphere's", path) as db, db:
                objects, marker = _examine(db)
                _note(db, UNSURE_NOTE, f"the store was restored from {path}")
            aside = Path(f"{store}.replaced-{datetime.now(timezone.utc):%Y%m%dT%H%M%S%f}")
            # The old store's log would be applied to the new one.
            for suffix in ("-wal", "-shm", ""):
                with contextlib.suppress(FileNotFoundError):
                    os.rename(f"{store}{suffix}", f"{aside}{suffix}")
            os.link(draft, store)
    if marker:
        _adopt_marker(site, marker)
    return {"store": store, "objects": objects, "replaced": aside if aside.exists() else None}


def _note(db: sqlite3.Connection, key: str, text: str) -> None:
    db.execute("REPLACE INTO main.notes VALUES (?, ?)", [key, json.dumps(text)])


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
    """An empty file beside the store, for its owner alone. Drafts that were left by a kill are removed."""
    for stale in site.state_dir.glob("draft-*/"):
        shutil.rmtree(stale, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix="draft-", dir=site.state_dir) as folder:
        Path(folder, STORE).touch(0o600)
        yield Path(folder, STORE)


@contextlib.contextmanager
def _database(path: Path, fault: str, shown: Path) -> Iterator[sqlite3.Connection]:
    try:
        with contextlib.closing(sqlite3.connect(path)) as db:
            yield db
    except sqlite3.Error as error:
        raise SiteError(f"{shown} {fault} ({error}); nothing was changed") from None


def _examine(db: sqlite3.Connection) -> tuple[int, str | None]:
    """How many objects it holds, and the marker of the master that it came from."""
    if (verdict := db.execute("PRAGMA main.quick_check(1)").fetchone()[0]) != "ok":
        raise sqlite3.DatabaseError(verdict)
    (objects,) = db.execute("SELECT count(*) FROM main.objects WHERE removed IS NULL").fetchone()
    marker = db.execute("SELECT value FROM main.notes WHERE key = ?", [MARKER_NOTE]).fetchone()
    return objects, marker and json.loads(marker[0])
