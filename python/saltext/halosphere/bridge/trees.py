"""The master's state and pillar trees, as the index needs them."""

import glob
import hashlib
import posixpath
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict
from functools import cached_property, partial
from typing import Any

import salt.pillar

from saltext.halosphere.bridge.data import DataCache
from saltext.halosphere.bridge.outline import outline
from saltext.halosphere.compiler.files import FileServer, PillarRoots
from saltext.halosphere.compiler.options import master_options, plain

# A larger file is taken to be no template.
LARGEST = 1 << 20
# One call renders pillar for this long. What it has worked out is kept for the next.
PILLAR_SECONDS = 60
_LAYOUT_SETTINGS = {"trim_blocks", "lstrip_blocks", "keep_trailing_newline", "newline_sequence"}

Files = dict[str, dict[str, Any]]


class Trees:
    def __init__(self, opts: dict[str, Any]) -> None:
        self._opts = opts
        self._outlines: dict[object, dict[bytes, dict[str, Any]]] = {}

    @cached_property
    def _master(self) -> dict[str, Any]:
        return master_options(self._opts)

    @cached_property
    def _server(self) -> FileServer:
        return FileServer(self._master)

    def saltenvs(self) -> list[str]:
        return self._server.envs()

    def state_tree(self, saltenv: str) -> dict[str, Any]:
        find = partial(self._server.find, saltenv=saltenv)
        return self._tree(("states", saltenv), self._server.listing(saltenv), find)

    def pillar_trees(self) -> dict[str, Any]:
        roots = self._master["pillar_roots"]
        client = PillarRoots(self._master, roots)
        return {
            "roots": [root for folders in roots.values() for root in folders],
            "trees": [
                self._tree(("pillar", env), client.listing(env), partial(client.find, saltenv=env))
                for env in roots
            ],
        }

    def _tree(self, name: object, paths: Iterable[str], find: Callable[[str], str]) -> dict[str, Any]:
        """Parses only the files that changed since the last call."""
        known, kept, files = self._outlines.get(name, {}), {}, Files()
        for path in paths:
            content = _read(find(path))
            key = hashlib.sha256(repr((path, content)).encode()).digest()
            files[path] = kept[key] = known[key] if key in known else self._outline(path, content)
        if kept:
            self._outlines[name] = kept
        for path, file in files.items():
            # In an imported file, `tpldir` can be the folder of whichever file imported it.
            lost = [used for used in file.get("uses", ()) if used not in files and not path.endswith(".sls")]
            if lost:
                elsewhere = [f"*/{glob.escape(posixpath.basename(used))}" for used in lost]
                files[path] = file | {"may_use": file.get("may_use", []) + elsewhere}
        top = self._master["state_top"].removeprefix("salt://").lstrip("/")
        return {"files": files, "top": top, "renderer": self._master["renderer"]}

    def _outline(self, path: str, content: bytes | None) -> dict[str, Any]:
        settings = {str(key).lower() for key in self._master.get("jinja_sls_env") or ()}
        if content is None or (path.endswith(".sls") and not settings <= _LAYOUT_SETTINGS):
            is_sls = path.endswith(".sls")
            return {"may_include_anything": True, "may_exclude": True, "may_use": ["*"]} if is_sls else {}
        found = outline(path, content.decode("utf-8-sig", errors="replace"), self._master["renderer"])
        return {key: value for key, value in asdict(found).items() if value}


def _read(path: str) -> bytes | None:
    try:
        with open(path, "rb") as file:
            content = file.read(LARGEST + 1)
    except OSError:
        return None
    return content if len(content) <= LARGEST else None


class _NotingPillar(salt.pillar.Pillar):  # type: ignore[misc]
    files: set[str]

    def render_pstate(self, sls: str, saltenv: str, *args: Any, **kwargs: Any) -> Any:
        self.files.add(self.client.get_state(sls, saltenv).get("source", "").removeprefix("salt://"))
        return super().render_pstate(sls, saltenv, *args, **kwargs)


class PillarFiles:
    """Which pillar SLS files each id gets. Salt renders them, with the grains that the master has cached."""

    def __init__(self, opts: dict[str, Any]) -> None:
        self._opts = opts
        self._data = DataCache(opts)
        self._revision = ""
        self._known: dict[str, tuple[bytes, frozenset[str]]] = {}
        self._shared: dict[frozenset[str], frozenset[str]] = {}

    def pillar_files(self, ids: list[str], revision: str) -> list[dict[str, Any]]:
        """Groups of `ids` with their `files`, and with a `doubt` if they may have more."""
        if revision != self._revision:
            self._revision, self._known, self._shared = revision, {}, {}
        deadline = time.monotonic() + PILLAR_SECONDS
        groups: dict[tuple[frozenset[str], str | None], list[str]] = {}
        for id_ in ids:
            groups.setdefault(self._files_of(id_, deadline), []).append(id_)
        return [
            {"ids": ids, "files": sorted(files), "doubt": doubt} for (files, doubt), ids in groups.items()
        ]

    def _files_of(self, id_: str, deadline: float) -> tuple[frozenset[str], str | None]:
        grains, _ = self._data.fetch(id_)
        if grains is None:
            return frozenset(), "the master has no grains cached for it, so its pillar files are not known"
        digest = hashlib.sha256(repr(grains).encode()).digest()
        if id_ not in self._known or self._known[id_][0] != digest:
            if time.monotonic() > deadline:
                return frozenset(), "its pillar files have not been worked out yet; ask again"
            files, failed = self._render(id_, grains)
            if failed:
                return files, "its pillar does not render, so it may have more pillar files"
            self._known[id_] = digest, self._shared.setdefault(files, files)
        is_dynamic = "__env__" in self._opts["pillar_roots"]
        return self._known[id_][1], "its pillarenv is not known to the master" if is_dynamic else None

    def _render(self, id_: str, grains: dict[str, Any]) -> tuple[frozenset[str], bool]:
        # A minion may choose any pillarenv, so all of them are rendered.
        opts = master_options(self._opts) | {"pillarenv": None}
        pillar = _NotingPillar(opts, plain(grains), id_, None)
        pillar.files = set()
        try:
            # The top file can match on external pillar only when that comes first.
            failed = "_errors" in pillar.compile_pillar(ext=bool(opts.get("ext_pillar_first")))
        except Exception:
            failed = True
        finally:
            pillar.destroy()
        return frozenset(pillar.files), failed
