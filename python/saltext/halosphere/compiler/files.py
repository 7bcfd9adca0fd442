"""The master's file server and pillar roots, read without a fetch and without Salt's 20-second list cache."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import salt.fileclient
import salt.fileserver
import salt.utils.url

from .borrow import private_copy
from .git import GitFiles

GIT_BACKENDS = ("git", "gitfs")


class FileServer:
    """Every answer is as of now."""

    def __init__(self, master: dict[str, Any]) -> None:
        self._master = master
        self._backends: list[str] = list(master["fileserver_backend"])
        self.other_backends = [name for name in self._backends if name not in ("roots", *GIT_BACKENDS)]
        self._roots = private_copy("salt.fileserver.roots", self)
        vars(self._roots)["__opts__"] = master

    @cached_property
    def _git(self) -> GitFiles:
        return GitFiles(self._master)

    @cached_property
    def _salt(self) -> Any:
        return salt.fileserver.Fileserver({**self._master, "fileserver_backend": self.other_backends})

    def reconnect(self) -> None:
        """Forgets the git readers: one that was interrupted may answer the next question with the last."""
        self.__dict__.pop("_git", None)

    def envs(self, backends: Iterable[str] | None = None) -> list[str]:
        found: list[str] = []
        for backend in backends or self._backends:
            if backend == "roots":
                found += self._master["file_roots"]
            elif backend in GIT_BACKENDS:
                found += self._git.envs()
            else:
                found += sorted(self._salt.envs(back=[backend]))
        return list(dict.fromkeys(map(str, found)))

    def find(self, path: str, saltenv: str) -> str:
        """The local file that holds `path`, or an empty string."""
        if os.path.isabs(path) or "../" in path:
            return ""
        for backend in self._backends:
            if backend == "roots":
                found: str = self._roots.find_file(path, saltenv)["path"]
            elif backend in GIT_BACKENDS:
                found = self._git.find(path, saltenv)
            else:
                found = self._salt.find_file(path, saltenv, back=[backend]).get("path", "")
            if found:
                return found
        return ""

    def listing(self, saltenv: str, folder: str = "", backends: Iterable[str] | None = None) -> list[str]:
        found: set[str] = set()
        for backend in backends or self._backends:
            if backend == "roots":
                found.update(self._walk_roots(saltenv, folder))
            elif backend in GIT_BACKENDS:
                found.update(self._git.listing(saltenv))
            else:
                found.update(self._salt.file_list({"saltenv": saltenv, "fsbackend": [backend]}))
        return sorted(path for path in found if path.startswith(folder))

    def _walk_roots(self, saltenv: str, folder: str) -> Iterator[str]:
        master, roots = self._master, self._master["file_roots"]
        dynamic = [root.replace("__env__", saltenv) for root in roots.get("__env__", [])]
        for root in roots.get(saltenv, dynamic):
            top = os.path.join(root, "")
            for parent, folders, names in os.walk(
                top + folder, followlinks=master["fileserver_followsymlinks"]
            ):
                folders[:] = [name for name in folders if name != ".git"]
                for name in names:
                    path = os.path.join(parent, name)
                    if master["fileserver_ignoresymlinks"] and os.path.islink(path):
                        continue
                    if not salt.fileserver.is_file_ignored(master, path[len(top) :]):
                        yield path[len(top) :]


class Tree:
    """The calls that Salt's compilers make on a file client. It remembers answers, so it serves one epoch."""

    def __init__(self, source: "FileServer | PillarRoots") -> None:
        self._source = source
        self._found: dict[tuple[str, str], str] = {}
        self._files: dict[str, list[str]] = {}
        self._states: dict[str, list[str]] = {}
        self._sls: dict[tuple[str, str], dict[str, str]] = {}

    @cached_property
    def _envs(self) -> list[str]:
        return self._source.envs()

    def envs(self) -> list[str]:
        return list(self._envs)

    def find(self, path: str, saltenv: str) -> str:
        if (path, saltenv) not in self._found:
            self._found[path, saltenv] = self._source.find(path, str(saltenv))
        return self._found[path, saltenv]

    def cache_file(self, url: str, saltenv: str = "base", **_: object) -> str:
        path, named_env = salt.utils.url.parse(url)
        return self.find(path, named_env or saltenv)

    def file_list(self, saltenv: str) -> list[str]:
        if saltenv not in self._files:
            self._files[saltenv] = self._source.listing(str(saltenv))
        return self._files[saltenv]

    def list_states(self, saltenv: str) -> list[str]:
        if saltenv not in self._states:
            self._states[saltenv] = salt.fileclient.Client.list_states(self, saltenv)
        return self._states[saltenv]

    def get_state(self, sls: str, saltenv: str) -> dict[str, str]:
        if (sls, saltenv) not in self._sls:
            self._sls[sls, saltenv] = salt.fileclient.Client.get_state(self, sls, saltenv)
        return self._sls[sls, saltenv]

    def destroy(self) -> None:
        """There is no connection to close."""


class PillarRoots(salt.fileclient.PillarClient):  # type: ignore[misc]
    """Salt's pillar client, without the loader that its constructor builds."""

    def __init__(self, master: dict[str, Any], roots: dict[str, list[str]]) -> None:
        self.opts = {**master, "pillar_roots": roots}

    def find(self, path: str, saltenv: str) -> str:
        return str(self._find_file(path, saltenv)["path"])

    def listing(self, saltenv: str) -> list[str]:
        return list(self.file_list(saltenv))
