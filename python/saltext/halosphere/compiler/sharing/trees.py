"""What a render reads of a tree of files."""

import hashlib
import os

from saltext.halosphere.compiler.files import Tree
from saltext.halosphere.compiler.scope import Scope

from .reads import FileName


def answer(tree: Tree, name: FileName) -> tuple[object, object]:
    """What stands behind a name that `RecordingTree` recorded, and for a file when it was last changed."""
    question, *arguments = name
    if question == "envs":
        return tree.envs(), None
    if question == "list":
        return tree.file_list(*arguments), None
    found = {"dest": tree.find(*arguments)} if question == "find" else tree.get_state(*arguments)
    try:
        with open(found.get("dest", ""), "rb") as file:
            changed = os.fstat(file.fileno()).st_ctime_ns
            return (found.get("source"), hashlib.sha256(file.read()).digest()), changed
    except OSError as error:
        return error.errno, None


class RecordingTree(Tree):
    """`prefix` says which tree it is."""

    def __init__(self, tree: Tree, scope: Scope, *prefix: str) -> None:
        self._tree, self._scope, self._prefix = tree, scope, prefix

    def _record(self, *name: str) -> Tree:
        if self._scope.reads is not None:
            self._scope.reads.file(*self._prefix, *name)
        return self._tree

    def envs(self) -> list[str]:
        return self._record("envs").envs()

    def find(self, path: str, saltenv: str) -> str:
        return self._record("find", path, saltenv).find(path, saltenv)

    def file_list(self, saltenv: str) -> list[str]:
        return self._record("list", saltenv).file_list(saltenv)

    def list_states(self, saltenv: str) -> list[str]:
        return self._record("list", saltenv).list_states(saltenv)

    def get_state(self, sls: str, saltenv: str) -> dict[str, str]:
        return self._record("sls", sls, saltenv).get_state(sls, saltenv)
