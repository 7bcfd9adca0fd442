"""Writes out a git ref, without changing or fetching its repository."""

import os
import subprocess
import tempfile
from pathlib import Path

from saltext.halosphere.compiler.errors import CompilerError

_SUBMODULE = "160000"


class GitError(CompilerError):
    pass


def _git(*args: str, folder: str, index: str | None = None) -> str:
    environment = {key: value for key, value in os.environ.items() if not key.startswith("GIT_")}
    environment |= {"LC_ALL": "C", **({"GIT_INDEX_FILE": index} if index else {})}
    try:
        done = subprocess.run(
            ["git", "-c", "core.splitIndex=false", *args],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
    except FileNotFoundError:
        raise CompilerError("A plan of a git ref needs the program git. Install it on the master.") from None
    if done.returncode:
        raise GitError(f"git failed in {folder}: {done.stderr.decode(errors='replace').strip()}")
    return os.fsdecode(done.stdout)


def work_tree(folder: str) -> str | None:
    """The top of the checkout that `folder` is in."""
    try:
        return _git("rev-parse", "--show-toplevel", folder=folder).strip() if os.path.isdir(folder) else None
    except GitError as error:
        if "not a git repository" in str(error):
            return None
        raise


def commit(repository: str, ref: str, is_cache: bool) -> str | None:
    """In a clone that Salt keeps, the local branches lag behind those that it fetched."""
    names = [ref, f"refs/remotes/origin/{ref}"]
    for name in reversed(names) if is_cache else names:
        try:
            return _git("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}", folder=repository).strip()
        except GitError:
            continue
    return None


def export(repository: str, revision: str, scratch: str) -> str:
    """A new folder in `scratch` with the files of the commit."""
    folder = tempfile.mkdtemp(dir=scratch)
    index = f"{folder}.index"
    place = ["--git-dir", _git("rev-parse", "--absolute-git-dir", folder=repository).strip()]
    for command in (["read-tree", revision], ["checkout-index", "--all"]):
        _git(*place, "--work-tree", folder, *command, folder=folder, index=index)
    return folder


def link_untracked(root: str, exported: str) -> None:
    """A merge would leave these in place: files that git does not track, and submodules as they are."""
    others = _git("ls-files", "-z", "--others", folder=root).split("\0")
    staged = _git("ls-files", "-z", "--stage", folder=root).split("\0")
    others += [entry.partition("\t")[2] for entry in staged if entry.startswith(_SUBMODULE)]
    for name in filter(None, others):
        link = Path(exported, name)
        if link.is_dir() and not link.is_symlink() and not any(link.iterdir()):
            link.rmdir()
        # A parent that is a link leads out of the export.
        if not os.path.lexists(link) and link.parent.resolve() == link.parent.absolute():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(Path(root, name))
