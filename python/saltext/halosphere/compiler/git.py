"""The git repositories that the master has fetched, for gitfs and git_pillar."""

import glob
import os
import shutil
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

import salt.fileserver.gitfs
import salt.pillar.git_pillar
import salt.utils.gitfs
import salt.utils.process

from .options import plain


def refs(master: dict[str, Any], role: str) -> list[tuple[str, bytes]]:
    """The fetched branches and tags of every remote of `role`, read from the files that git keeps them in."""
    cache = glob.escape(os.path.join(master["cachedir"], role))
    paths = []
    for repository in glob.glob(f"{cache}/*/.git") + glob.glob(f"{cache}/*/*/.git"):
        paths += [f"{repository}/packed-refs", f"{repository}/reftable/tables.list"]
        for kind in ("remotes", "tags"):
            for parent, _, names in os.walk(f"{repository}/refs/{kind}"):
                paths += [f"{parent}/{name}" for name in names if not name.endswith(".lock")]
    found = []
    for path in sorted(paths):
        with suppress(FileNotFoundError), open(path, "rb") as file:
            found.append((path, file.read()))
    return found


class GitFiles:
    """Reads the master's clones, but writes blobs to a folder of its own.

    In the master's folder another process can be half-way through writing the file that this one reads.
    """

    def __init__(self, master: dict[str, Any]) -> None:
        class Reader(salt.utils.gitfs.GitFS):  # type: ignore[misc]
            # Salt's own map can hold a reader from before the fork, whose pipes other processes share.
            instance_map: ClassVar[Any] = weakref.WeakKeyDictionary()
            known_envs: list[str] | None = None

            def envs(self, ignore_cache: bool = False) -> list[str]:
                if self.known_envs is None:
                    self.known_envs = list(super().envs(ignore_cache=True))
                return self.known_envs

        self._master = master
        self._reader = Reader(
            {**plain(master), "fileserver_list_cache_time": 0},
            plain(master["gitfs_remotes"]),
            per_remote_overrides=salt.fileserver.gitfs.PER_REMOTE_OVERRIDES,
            per_remote_only=salt.fileserver.gitfs.PER_REMOTE_ONLY,
        )
        scratch = scratch_folder(Path(master["cachedir"], "halosphere", "gitfs"))
        weakref.finalize(self, shutil.rmtree, scratch, ignore_errors=True)
        self._reader.cache_root = scratch
        self._reader.hash_cachedir = os.path.join(scratch, "hash")
        self._reader.file_list_cachedir = os.path.join(scratch, "lists")
        self._refs: list[tuple[str, bytes]] | None = None
        self._found: dict[tuple[str, str], str] = {}
        self._listings: dict[str, list[str]] = {}

    def _follow_refs(self) -> None:
        if (current := refs(self._master, "gitfs")) != self._refs:
            self._refs = current
            self._reader.known_envs = None
            self._found.clear()
            self._listings.clear()

    def envs(self) -> list[str]:
        self._follow_refs()
        return self._reader.envs()

    def layout(self, saltenv: str) -> tuple[str, str, str]:
        """Of the first remote: its clone, the folder in it that is served, and where that is mounted."""
        remote = self._reader.remotes[0]
        return remote.gitdir, remote.root(saltenv), remote.mountpoint(saltenv)

    def find(self, path: str, saltenv: str) -> str:
        self._follow_refs()
        if (path, saltenv) not in self._found:
            self._found[path, saltenv] = self._reader.find_file(path, saltenv)["path"]
        return self._found[path, saltenv]

    def listing(self, saltenv: str) -> list[str]:
        self._follow_refs()
        if saltenv not in self._listings:
            self._listings[saltenv] = self._reader.file_list({"saltenv": saltenv})
        return self._listings[saltenv]


def scratch_folder(parent: Path) -> str:
    """A new folder named after this process. Those of processes that were killed are removed."""
    parent.mkdir(parents=True, exist_ok=True)
    for folder in parent.iterdir():
        pid = folder.name.partition("-")[0]
        if pid.isdigit() and not salt.utils.process.os_is_running(int(pid)):
            shutil.rmtree(folder, ignore_errors=True)
    return tempfile.mkdtemp(prefix=f"{os.getpid()}-", dir=parent)


def pillar_checkouts(
    master: dict[str, Any], remotes: list[Any], saltenv: str | None, pillarenv: str | None
) -> list[tuple[str, list[str]]]:
    """Checks out git_pillar's remotes. Gives the environment and the roots of each tree to compile."""
    module = salt.pillar.git_pillar
    git = salt.utils.gitfs.GitPillar(
        {**plain(master), "saltenv": saltenv, "pillarenv": pillarenv, "pillar_roots": {}},
        plain(remotes),
        per_remote_overrides=module.PER_REMOTE_OVERRIDES,
        per_remote_only=module.PER_REMOTE_ONLY,
        global_only=module.GLOBAL_ONLY,
    )
    git.checkout()
    trees = []
    for folder, named in git.pillar_dirs.items():
        env = (pillarenv or saltenv or master["git_pillar_base"]) if named == "__env__" else named
        if folder in git.pillar_linked_dirs or (pillarenv and env != pillarenv):
            continue
        siblings = [other for other, its in git.pillar_dirs.items() if its == env and other != folder]
        trees.append((env, [folder, *(siblings if master["git_pillar_includes"] else [])]))
    return trees
