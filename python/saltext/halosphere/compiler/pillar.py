"""Pillar for one object, by Salt's own top file, include and merge rules."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import salt.loader
import salt.pillar
import salt.utils.dictupdate
import salt.utils.sdb
import salt.utils.url

from . import size
from .errors import SEE_LOG, CompilerError, RenderError, withheld
from .external import logged_errors
from .files import PillarRoots, Tree
from .functions import Functions, top_matchers
from .git import pillar_checkouts
from .memo import copied
from .options import plain
from .renderers import Renderers, Shared
from .scope import Scope
from .sharing.trees import RecordingTree

Roots = dict[str, list[str]]

# The master's options that a pillar's templates may read. None of them can hold a login.
_VISIBLE = """
    cachedir conf_file config_dir env_order ext_pillar_first extension_modules file_client file_roots
    fileserver_backend hash_type minion_id nodegroups pillar_merge_lists pillar_roots
    pillar_source_merging_strategy pillarenv_from_saltenv renderer root_dir saltversion state_top __role
"""


def top_url(state_top: str) -> str:
    url: str = state_top if state_top.startswith("salt://") else salt.utils.url.create(state_top.lstrip("/"))
    return url


def merge(master: dict[str, Any], base: dict[str, Any], update: dict[str, Any]) -> dict[str, Any]:
    """Merges two pillars as the master's options say."""
    strategy = master["pillar_source_merging_strategy"] or "smart"
    merged: dict[str, Any] = salt.utils.dictupdate.merge(
        base, update, strategy, master["renderer"], master["pillar_merge_lists"]
    )
    return merged


def _headline(error: str, details: str) -> str:
    """The error up to where the pattern `details` matches."""
    return re.sub(f"{details}.*", f" ({SEE_LOG})", error, count=1, flags=re.DOTALL)


class PillarSources:
    """The pillar trees and git checkouts of one epoch."""

    def __init__(self, master: dict[str, Any], optional: tuple[str, ...] = ()) -> None:
        self._master = master
        # The external pillars whose logged errors are no failure.
        self.optional = optional
        self._trees: dict[str, Tree] = {}
        self._checkouts: dict[str, list[tuple[str, list[str]]]] = {}

    def roots(self, env: str) -> Roots:
        """`pillar_roots`, with `__env__` standing for the environment that was asked for."""
        roots = dict(self._master["pillar_roots"])
        if (dynamic := roots.pop("__env__", None)) is not None:
            roots.setdefault(env, [root.replace("__env__", env) for root in dynamic])
        return roots

    def tree(self, roots: Roots) -> Tree:
        if (key := repr(roots)) not in self._trees:
            self._trees[key] = Tree(PillarRoots(self._master, roots))
        return self._trees[key]

    def checkouts(self, remotes: list[Any], scope: Scope) -> list[tuple[str, list[str]]]:
        if (key := repr((remotes, scope.saltenv, scope.pillarenv))) not in self._checkouts:
            with logged_errors() as logged:
                trees = pillar_checkouts(self._master, remotes, scope.saltenv, scope.pillarenv)
            # A remote whose branch follows the environment need not have each one.
            if "__env__" in key:
                logged = [message for message in logged if "does not exist" not in message]
            self.refuse_logged("git", logged)
            self._checkouts[key] = trees
        return self._checkouts[key]

    def refuse_logged(self, name: str, logged: list[str]) -> None:
        if logged and name.lower() not in self.optional:
            raise CompilerError(
                f"it logged an error ({SEE_LOG}). "
                "If objects need nothing from it, name it in the engine's optional_ext_pillars"
            )


class _OnDemand(Mapping[str, Any]):
    """Stands in for `__salt__`, the dearest loader, which many ext_pillars and renderers never use."""

    def __init__(self, build: Callable[[], Any]) -> None:
        self._build = build

    def __getitem__(self, name: str) -> Any:
        return self._build()[name]

    def __setitem__(self, name: str, function: Any) -> None:
        self._build()[name] = function

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._build(), name)

    def __iter__(self) -> Iterator[str]:
        yield from self._build()

    def __len__(self) -> int:
        return len(self._build())

    def __bool__(self) -> bool:
        return True


class _Loaders:
    """Salt's real loaders, for whatever is not on the allow-lists.

    They are built on first use and for one object only: a loader keeps the object that it was built for.
    """

    def __init__(self, opts: dict[str, Any], scope: Scope) -> None:
        self._opts = opts
        self._scope = scope

    @cached_property
    def opts(self) -> dict[str, Any]:
        scope = self._scope
        if scope.reads is not None:
            scope.reads.give_up()
        opts: dict[str, Any] = plain({**scope.site, **self._opts, "pillar_opts": False})
        opts.update(grains=scope.grains, pillar=scope.pillar)
        return opts

    @cached_property
    def functions(self) -> Any:
        return salt.loader.minion_mods(self.opts, utils=salt.loader.utils(self.opts))

    @cached_property
    def renderers(self) -> Any:
        return salt.loader.render(self.opts, _OnDemand(lambda: self.functions))

    def ext_pillars(self, master_id: str) -> Any:
        return salt.loader.pillars({**self.opts, "id": master_id}, _OnDemand(lambda: self.functions))

    def resolve(self, value: Any) -> Any:
        is_sdb = isinstance(value, str) and value.startswith("sdb://")
        return salt.utils.sdb.sdb_get(value, self.opts) if is_sdb else value


class ObjectPillar(salt.pillar.Pillar):  # type: ignore[misc]
    """Salt's constructor is not called: it builds six loaders, which is nearly all of a pillar's cost."""

    def __init__(
        self, shared: Shared, sources: PillarSources, scope: Scope, roots: Roots | None = None
    ) -> None:
        self._closing = True  # nothing to close
        master = shared.master
        self._shared, self._sources, self._scope = shared, sources, scope
        self.minion_id, self.saltenv = scope.id, scope.saltenv
        self.opts = {
            **master,
            "id": scope.id,
            "minion_id": scope.id,
            "saltenv": scope.saltenv,
            "pillarenv": scope.pillarenv,
            "state_top": top_url(master["state_top"]),
            "pillar_roots": sources.roots(scope.env) if roots is None else roots,
            "__git_pillar": roots is not None,
            # `Renderers` enforces these, and fails where Salt would skip.
            "renderer_whitelist": [],
            "renderer_blacklist": [],
            "pillar_safe_render_error": True,
        }
        scope.opts.update(copied({key: self.opts[key] for key in _VISIBLE.split() if key in self.opts}))
        loaders = self._loaders = _Loaders(self.opts, scope)
        scope.resolve = loaders.resolve
        self.client = sources.tree(self.opts["pillar_roots"])
        if scope.reads is not None:
            self.client = RecordingTree(self.client, scope, "pillar", scope.env)
            if master["ext_pillar"]:
                scope.reads.give_up()
            if master["pillar_opts"]:
                scope.reads.file("site")
        self.avail = {env: self.client.list_states(env) for env in self._get_envs()}
        self.functions = Functions(shared.library, scope, lambda: loaders.functions)
        self.rend = Renderers(shared, scope, self.functions, self.client, lambda: loaders.renderers)
        self.matchers = top_matchers(self.functions)
        self.merge_strategy = master["pillar_source_merging_strategy"] or "smart"
        self.ext = None
        self._git_errors: list[str] = []
        self.ignored_pillars: dict[str, list[str]] = {}
        self.pillar_override: dict[str, Any] = {}
        self.extra_minion_data: dict[str, Any] = {}

    @cached_property
    def ext_pillars(self) -> Any:
        master = self._shared.master
        names = {name for entry in master["ext_pillar"] if isinstance(entry, dict) for name in entry}
        return names if names == {"git"} else self._loaders.ext_pillars(master["id"])

    def _external_pillar_data(self, pillar: dict[str, Any], val: Any, key: str) -> Any:
        try:
            if key == "git":
                return self._from_git(val)
            with logged_errors() as logged:
                found = super()._external_pillar_data(pillar, plain(val), key)
            self._sources.refuse_logged(key, logged)
            size.check(found)
        except (CompilerError, RenderError):
            raise
        except Exception as error:
            raise CompilerError(withheld(error, f"The ext_pillar {key} of {self.minion_id}")) from None
        return found

    def _unavailable(self) -> list[str]:
        """Salt skips an external pillar that does not load."""
        entries = self.opts.get("ext_pillar")
        excused = {*self.opts.get("exclude_ext_pillar", []), *self._sources.optional}
        return [
            f"The ext_pillar {name} is not available on the master. Install what it needs, "
            "or name it in the engine's optional_ext_pillars if objects need nothing from it"
            for entry in (entries if isinstance(entries, list) else [])
            if isinstance(entry, dict)
            for name in entry
            if name not in excused and name not in self.ext_pillars
        ]

    def _from_git(self, val: Any) -> dict[str, Any]:
        # Salt's module would check out and build loaders for every object, and show templates its options.
        scope = self._scope
        found: dict[str, Any] = {}
        for env, folders in self._sources.checkouts(val if isinstance(val, list) else [val], scope):
            inner = replace(scope, pillar={}, saltenv=env)
            data, errors = ObjectPillar(self._shared, self._sources, inner, {env: folders})._from_files()
            found = merge(self.opts, found, data)
            self._git_errors += errors
        return found

    def _from_files(self) -> tuple[dict[str, Any], list[str]]:
        top, top_errors = self.get_top()
        # Salt has logged the rest of each, which may quote the file.
        top_errors = [_headline(error, ", render error:") for error in top_errors]
        try:
            matches = self.top_matches(top)
        except CompilerError as error:
            return {}, [str(error), *top_errors]
        pillar, errors = self.render_pillar(matches)
        return pillar, errors + top_errors

    def compile(self, override: dict[str, Any]) -> dict[str, Any]:
        """The pillar, with any errors under `_errors`."""
        self.pillar_override = copied(override)
        visible = self._scope.pillar
        if self.opts.get("ext_pillar_first"):
            external, errors = self.ext_pillar(copied(override))
            visible.update(external)
            pillar, file_errors = self._from_files()
            pillar, errors = merge(self.opts, visible, pillar), errors + file_errors
        else:
            pillar, errors = self._from_files()
            visible.update(pillar)
            pillar, errors = self.ext_pillar(pillar, errors)
        if self.opts["pillar_opts"]:
            pillar["master"] = copied(dict(self._scope.site))
        if override:
            pillar = merge(self.opts, pillar, override)
        try:
            size.check(pillar)
        except RenderError as error:
            return {"_errors": [f"The pillar is refused: {error}"]}
        errors += self._git_errors + self._unavailable()
        errors += [_headline(error, "(?<='): ") for error in self.decrypt_pillar(pillar)]
        if errors:
            pillar["_errors"] = errors
        return pillar
