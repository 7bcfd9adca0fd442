"""Which of the master's sources the folders or the git ref of a plan stand for, and what they change."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from saltext.halosphere.compiler.errors import CompilerError
from saltext.halosphere.compiler.files import GIT_BACKENDS
from saltext.halosphere.compiler.git import pillar_checkouts, scratch_folder
from saltext.halosphere.compiler.options import Options, text

from . import checkout
from .views import Files, Folder, differ, remotes, with_env


@dataclass
class _Source:
    """A root, a checkout of git_pillar or a remote of gitfs."""

    kind: str
    files: Files
    env: str
    # The root itself, or the clone of a remote.
    folder: str
    remote: int | None = None
    # Of a remote: the folder in it that is served, and where.
    root: str = ""
    mountpoint: str = ""

    @property
    def name(self) -> str:
        # A remote's address may hold a login.
        return self.folder if self.remote is None else f"gitfs remote {self.remote + 1}"


def _state_sources(master: dict[str, Any], saltenv: str) -> list[_Source]:
    sources = []
    for backend in master["fileserver_backend"]:
        if backend == "roots":
            for env, roots in with_env(master["file_roots"], saltenv).items():
                sources += [_Source("states", Folder(master, root), env, root) for root in roots]
        elif backend in GIT_BACKENDS:
            for number, remote in enumerate(remotes(master)):
                if saltenv in remote.envs():
                    clone, root, mountpoint = remote.layout(saltenv)
                    sources.append(_Source("states", remote, saltenv, clone, number, root, mountpoint))
    return sources


def _pillar_sources(master: dict[str, Any], saltenv: str | None, pillarenv: str | None) -> list[_Source]:
    roots = with_env(master["pillar_roots"], pillarenv or saltenv or "base")
    folders = [(env, folder) for env, each in roots.items() for folder in each]
    for entry in master["ext_pillar"]:
        if isinstance(entry, dict) and "git" in entry:
            given = entry["git"] if isinstance(entry["git"], list) else [entry["git"]]
            folders += [(env, each[0]) for env, each in pillar_checkouts(master, given, saltenv, pillarenv)]
    return [_Source("pillar", Folder(master, folder), env, folder) for env, folder in folders]


def _most_alike(master: dict[str, Any], sources: list[_Source], folder: str, kind: str, env: str) -> _Source:
    if not os.path.isabs(folder):
        raise CompilerError(
            f"Give the folder of {kind} as an absolute path on the master, not as '{folder}'."
        )
    if not (os.path.isdir(folder) and os.access(folder, os.R_OK | os.X_OK)):
        raise CompilerError(
            f"{folder} is not a folder that the master's user can read. Give the folder that holds the "
            f"candidate {kind}, as a root of the master holds today's."
        )
    if not (own := [source for source in sources if (source.kind, source.env) == (kind, env)]):
        option = "--saltenv" if kind == "states" else "--pillarenv"
        raise CompilerError(
            f"The master has no {kind} in the environment '{env}'. Name another with {option}."
        )

    def shared(source: _Source) -> int:
        return len({*source.files.listing(env)} & {*Folder(master, folder, source.mountpoint).listing(env)})

    return max(own, key=shared)


def _at_ref(
    master: dict[str, Any], sources: list[_Source], envs: Mapping[str, str], ref: str, scratch: str
) -> list[tuple[_Source, str]]:
    """Each source whose repository has the ref, with the folder that holds its files at that ref."""
    tops = [it.folder if it.remote is not None else checkout.work_tree(it.folder) for it in sources]
    planned = [top for it, top in zip(sources, tops, strict=True) if top and it.env == envs[it.kind]]
    if not planned:
        raise CompilerError(
            "None of the master's roots is a git checkout, and it has no gitfs or git_pillar remote. "
            "Check the ref out yourself, and give its folders with --states and --pillar."
        )
    cache = os.path.join(os.path.realpath(master["cachedir"]), "")
    exports = {
        top: checkout.export(top, commit, scratch)
        for top in dict.fromkeys(planned)
        if not ref.startswith("-")
        and (commit := checkout.commit(top, ref, os.path.realpath(top).startswith(cache)))
    }
    if not exports:
        raise CompilerError(
            f"No repository of the master has the ref '{ref}'. Fetch it first: with `git fetch` in a root, "
            "`salt-run fileserver.update` for gitfs, or `salt-run git_pillar.update`."
        )
    moves = []
    for source, top in zip(sources, tops, strict=True):
        if top in exports:
            inner = (
                os.path.relpath(os.path.realpath(source.folder), top)
                if source.remote is None
                else source.root
            )
            moves.append((source, os.path.normpath(os.path.join(exports[top], inner))))
            if source.remote is None:
                checkout.link_untracked(source.folder, moves[-1][1])
    return moves


def _changes(master: dict[str, Any], source: _Source, folder: str) -> list[dict[str, Any]]:
    today, candidate, env = source.files, Folder(master, folder, source.mountpoint), source.env
    old, new = {*today.listing(env)}, {*candidate.listing(env)}
    return [
        {
            "kind": source.kind,
            "path": path,
            "change": "added" if path not in old else "removed" if path not in new else "changed",
            "on_master": os.path.join(source.folder, path) if source.remote is None else path,
        }
        for path in sorted(old | new)
        if differ(today.find(path, env), candidate.find(path, env))
    ]


def _scratch_parent(master: dict[str, Any]) -> Path:
    return Path(os.path.realpath(master["cachedir"]), "halosphere", "plans")


def prepare(master: dict[str, Any], options: Options, args: Mapping[str, Any]) -> dict[str, Any]:
    """The `candidate` that any compiler can plan with, until `discard`; and what it replaces and changes."""
    pillarenv = options.pillarenv_for(master, options.saltenv)
    envs = {
        "states": text(args.get("saltenv")) or options.saltenv or "base",
        "pillar": text(args.get("pillarenv")) or pillarenv or "base",
    }
    ref, sources = text(args.get("git")), []
    if ref or args.get("states"):
        sources += _state_sources(master, envs["states"])
    if ref or args.get("pillar"):
        sources += _pillar_sources(master, options.saltenv, pillarenv)
    scratch = scratch_folder(_scratch_parent(master))
    try:
        moves = _at_ref(master, sources, envs, ref, scratch) if ref else []
        moves += [
            (_most_alike(master, sources, args[kind], kind, env), args[kind])
            for kind, env in envs.items()
            if args.get(kind)
        ]
        files = [change for source, folder in moves for change in _changes(master, source, folder)]
    except BaseException:
        shutil.rmtree(scratch, ignore_errors=True)
        raise
    states = [(source, folder) for source, folder in moves if source.kind == "states"]
    has_new_pillar = any(file["kind"] == "pillar" for file in files)
    candidate = {
        "scratch": os.path.basename(scratch),
        "saltenv": envs["states"],
        "roots": {it.folder: folder for it, folder in states if it.remote is None},
        "remotes": {
            str(it.remote): [folder, it.mountpoint] for it, folder in states if it.remote is not None
        },
        "pillar": {it.folder: folder for it, folder in moves if it.kind == "pillar" and has_new_pillar},
        "is_listed_alike": all(file["change"] == "changed" for file in files if file["kind"] == "states"),
    }
    replaced = [{"kind": it.kind, "source": it.name, "by": ref or folder} for it, folder in moves]
    return {"candidate": candidate, "replaced": replaced, "files": files}


def discard(master: dict[str, Any], candidate: Mapping[str, Any]) -> None:
    shutil.rmtree(_scratch_parent(master) / candidate["scratch"], ignore_errors=True)
