"""The master's minion keys. An id is ours when its accepted key is the marker; no other is ever changed."""

import contextlib
import enum
import os
from pathlib import Path
from typing import Any, Protocol

import salt.cache
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from saltext.halosphere.link import CallError
from saltext.halosphere.startup import private_folder


class Owner(enum.Enum):
    NOBODY = enum.auto()
    US = enum.auto()
    MINION = enum.auto()  # an accepted key that is not ours
    OTHER = enum.auto()


class Keys(Protocol):
    """An accepted marker outranks a denied key of the same id, which any stranger can cause."""

    def owners(self) -> dict[str, Owner]: ...

    def owner(self, id_: str) -> Owner: ...

    def denied(self) -> set[str]:
        """The ids that a minion asked for while they had another key."""

    def add(self, id_: str) -> None:
        """Accepts the marker for an id that has no key."""

    def remove(self, id_: str) -> None:
        """Removes an accepted marker. Unlike `salt-key`, it does not rotate the AES key."""


def open_keys(opts: dict[str, Any]) -> Keys:
    # The masters of a cluster share their keys, so they must share the marker.
    root = Path(opts["cluster_pki_dir"] if opts.get("cluster_id") else opts["pki_dir"])
    marker = _marker(private_folder(root / "halosphere") / "marker.pub")
    driver = opts.get("keys.cache_driver", "localfs_key")
    return KeyFolders(root, marker) if driver == "localfs_key" else KeyDriver(opts, driver, marker)


def _marker(path: Path) -> bytes:
    """A real public key whose private half was never stored, so nobody can sign in with it."""
    if not path.exists():
        public = rsa.generate_private_key(public_exponent=65537, key_size=2048).public_key()
        pem = public.public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
        _create(path, pem, durable=True)
    marker = path.read_bytes()
    try:
        serialization.load_pem_public_key(marker)
    except ValueError:
        raise CallError(
            f"{path} is not a public key. Copy the accepted key of any vSphere object over it."
        ) from None
    return marker


def _create(path: Path, content: bytes, *, durable: bool = False) -> None:
    """Makes `path` appear whole, unless it exists. Salt ignores the hidden file that a crash may leave."""
    draft = path.with_name(".halosphere")
    draft.unlink(missing_ok=True)
    try:
        with draft.open("xb") as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        with contextlib.suppress(FileExistsError):
            os.link(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def _same_key(one: bytes, other: bytes) -> bool:
    return one.split() == other.split()


class KeyFolders:
    """Salt's usual store. Its `localfs_key` driver is not used, because that replaces a key in any state."""

    def __init__(self, root: Path, marker: bytes) -> None:
        self._accepted = root / "minions"
        self._unaccepted = [root / f"minions_{state}" for state in ("pre", "rejected", "denied")]
        self._denied = root / "minions_denied"
        self._marker = marker
        self._verdicts: dict[str, tuple[tuple[int, ...], Owner]] = {}

    def owners(self) -> dict[str, Owner]:
        """Reads only the files that changed since the last call."""
        # A key that is being accepted moves in this direction, so it is seen at least once.
        owners = {entry.name: Owner.OTHER for folder in self._unaccepted for entry in _entries(folder)}
        verdicts = {}
        for entry in _entries(self._accepted):
            try:
                stat = entry.stat(follow_symlinks=False)
            except FileNotFoundError:
                continue
            stamp = (stat.st_ino, stat.st_size, stat.st_ctime_ns)
            known = self._verdicts.get(entry.name)
            verdicts[entry.name] = known if known and known[0] == stamp else (stamp, self.owner(entry.name))
        self._verdicts = verdicts
        return owners | {id_: owner for id_, (_, owner) in verdicts.items()}

    def owner(self, id_: str) -> Owner:
        with contextlib.suppress(FileNotFoundError, IsADirectoryError, PermissionError):
            return Owner.US if _same_key((self._accepted / id_).read_bytes(), self._marker) else Owner.MINION
        taken = any(os.path.lexists(folder / id_) for folder in (*self._unaccepted, self._accepted))
        return Owner.OTHER if taken else Owner.NOBODY

    def denied(self) -> set[str]:
        return {entry.name for entry in _entries(self._denied)}

    def add(self, id_: str) -> None:
        self._accepted.mkdir(exist_ok=True)
        _create(self._accepted / id_, self._marker)

    def remove(self, id_: str) -> None:
        (self._accepted / id_).unlink(missing_ok=True)


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            # A name that is not text can be no object's id, and could not be sent.
            return [entry for entry in entries if not entry.name.startswith(".") and entry.name.isprintable()]
    except FileNotFoundError:
        return []


class KeyDriver:
    """Any other `keys.cache_driver`, from Salt 3008 on."""

    def __init__(self, opts: dict[str, Any], driver: str, marker: bytes) -> None:
        self._cache = salt.cache.Cache(opts, driver=driver)
        self._lists_all = f"{driver}.list_all" in self._cache.modules
        self._marker = marker

    def owners(self) -> dict[str, Owner]:
        if self._lists_all:
            entries = self._cache.list_all("keys", include_data=True)
        else:
            entries = {id_: self._cache.fetch("keys", id_) for id_ in self._cache.list("keys")}
        denied = dict.fromkeys(self.denied(), Owner.OTHER)
        return denied | {id_: self._judge(entry) for id_, entry in entries.items() if entry}

    def owner(self, id_: str) -> Owner:
        if entry := self._cache.fetch("keys", id_):
            return self._judge(entry)
        return Owner.OTHER if self._cache.fetch("denied_keys", id_) else Owner.NOBODY

    def denied(self) -> set[str]:
        return set(self._cache.list("denied_keys"))

    def add(self, id_: str) -> None:
        if self.owner(id_) is Owner.NOBODY:
            self._cache.store("keys", id_, {"state": "accepted", "pub": self._marker.decode()})

    def remove(self, id_: str) -> None:
        self._cache.flush("keys", id_)

    def _judge(self, entry: dict[str, str]) -> Owner:
        if entry["state"] != "accepted":
            return Owner.OTHER
        return Owner.US if _same_key(entry["pub"].encode(), self._marker) else Owner.MINION
