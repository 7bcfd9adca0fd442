"""The master's file server and pillar roots, with candidate folders in the place of some of their sources."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from saltext.halosphere.compiler.files import FileServer, Tree
from saltext.halosphere.compiler.git import GitFiles
from saltext.halosphere.compiler.pillar import PillarSources, Roots
from saltext.halosphere.compiler.scope import Scope


class Files(Protocol):
    def find(self, path: str, saltenv: str) -> str: ...

    def listing(self, saltenv: str) -> list[str]: ...


class Folder:
    """One folder, served as the master serves a root."""

    def __init__(self, master: dict[str, Any], path: str, mountpoint: str = "") -> None:
        self._prefix = f"{mountpoint.strip('/')}/" if mountpoint else ""
        self._server = FileServer({**master, "fileserver_backend": ["roots"], "file_roots": {"base": [path]}})

    def find(self, path: str, _saltenv: str) -> str:
        return self._server.find(path[len(self._prefix) :], "base") if path.startswith(self._prefix) else ""

    def listing(self, _saltenv: str) -> list[str]:
        return [self._prefix + path for path in self._server.listing("base") if "__pycache__" not in path]


def remotes(master: dict[str, Any]) -> list[GitFiles]:
    """Each of gitfs's remotes by itself."""
    return [GitFiles({**master, "gitfs_remotes": [remote]}) for remote in master["gitfs_remotes"]]


def differ(one: str, other: str) -> bool:
    """Takes two local files, of which an empty name is one that is not there."""
    return one != other and not (one and other and Path(one).read_bytes() == Path(other).read_bytes())


def _moved(roots: Roots, moves: Mapping[str, str]) -> Roots:
    return {env: [moves.get(folder, folder) for folder in folders] for env, folders in roots.items()}


def with_env(roots: Roots, env: str) -> Roots:
    """Spells out `env` where `__env__` stands for it."""
    dynamic = [root.replace("__env__", env) for root in roots.get("__env__", [])]
    return {**roots, env: dynamic} if dynamic and env not in roots else roots


class _Remotes:
    """gitfs, in which folders stand for some remotes in one environment."""

    def __init__(self, master: dict[str, Any], saltenv: str, moves: Mapping[str, list[str]]) -> None:
        self._saltenv = saltenv
        self._today = remotes(master)
        self._planned: list[Files] = [
            Folder(master, *moves[str(number)]) if str(number) in moves else remote
            for number, remote in enumerate(self._today)
        ]

    def _of(self, saltenv: str) -> Sequence[Files]:
        return self._planned if saltenv == self._saltenv else self._today

    def envs(self) -> list[str]:
        return sorted({env for remote in self._today for env in remote.envs()})

    def find(self, path: str, saltenv: str) -> str:
        return next(filter(None, (files.find(path, saltenv) for files in self._of(saltenv))), "")

    def listing(self, saltenv: str) -> list[str]:
        return sorted({path for files in self._of(saltenv) for path in files.listing(saltenv)})


class CandidateTree(Tree):
    """Notes in `touched` when it gives an answer that today's files would not."""

    def __init__(self, master: dict[str, Any], candidate: Mapping[str, Any], today: Tree) -> None:
        saltenv = candidate["saltenv"]
        roots = _moved(with_env(master["file_roots"], saltenv), candidate["roots"])
        server = FileServer({**master, "file_roots": roots})
        if candidate["remotes"]:
            vars(server)["_git"] = _Remotes(master, saltenv, candidate["remotes"])
        super().__init__(server)
        self._today = today
        self._differs: dict[tuple[str, str], bool] = {}
        self._is_listed_alike = candidate["is_listed_alike"]
        self.begin()

    def begin(self) -> None:
        # A glob, or a template that lists files, can tell that one was added or removed.
        self.touched = not self._is_listed_alike

    def _note(self, ours: str, todays: str) -> None:
        if (ours, todays) not in self._differs:
            self._differs[ours, todays] = differ(ours, todays)
        self.touched |= self._differs[ours, todays]

    def find(self, path: str, saltenv: str) -> str:
        found = super().find(path, saltenv)
        self._note(found, self._today.find(path, saltenv))
        return found

    def get_state(self, sls: str, saltenv: str) -> dict[str, str]:
        found = super().get_state(sls, saltenv)
        self._note(found.get("dest", ""), self._today.get_state(sls, saltenv).get("dest", ""))
        return found


class CandidatePillar(PillarSources):
    def __init__(self, master: dict[str, Any], optional: tuple[str, ...], moves: Mapping[str, str]) -> None:
        super().__init__(master, optional)
        self._moves = moves

    def roots(self, env: str) -> Roots:
        return _moved(super().roots(env), self._moves)

    def checkouts(self, remotes: list[Any], scope: Scope) -> list[tuple[str, list[str]]]:
        return [
            (env, _moved({env: all_}, self._moves)[env]) for env, all_ in super().checkouts(remotes, scope)
        ]
