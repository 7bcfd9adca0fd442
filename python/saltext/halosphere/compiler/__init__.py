"""The compiler: pillar, top files and SLS for objects, rendered inside the master by Salt's own rules.

`docs/protocol.md` lists the calls. Objects share compiled Jinja code, the names of files, and the results of
pure functions keyed on their whole input. Every template is run for every object, except in a plan.
"""

import os
import time
from collections import deque
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import salt.loader
import salt.payload
import salt.version

from . import plan
from .errors import CompilerError, withheld
from .files import FileServer, Tree
from .limit import Overrun, time_limit
from .memo import copied
from .options import Options, master_options, plain, text
from .pillar import ObjectPillar, PillarSources, merge
from .providers import Providers
from .renderers import Shared
from .revision import Revisions
from .scope import Scope
from .site_data import SiteData, custom_keys
from .state_argument import KeepingStates, renamed
from .states import pillar_failure, single

__all__ = ["Compiler", "CompilerError"]

Args = Mapping[str, Any]

# A restarted Rust process counts epochs from the start again, so a number alone cannot vouch for long.
_LONGEST_REUSE = 2.0
# One looping template must not cost the whole limit for each of a thousand objects.
_PATIENCE = 2
_SHORT_LIMIT = 1.0
# Seconds for which the renders of a plan are kept after its last call.
_PLAN_KEPT = 10.0


class _Reading:
    """What has been read since the newest of `epochs` began, which is fresh enough for all of them."""

    def __init__(
        self, master: dict[str, Any], options: Options, server: FileServer, site: SiteData, epochs: set[int]
    ) -> None:
        self.epochs = epochs
        self.expires = time.monotonic() + _LONGEST_REUSE
        self.site = site.read()
        self.states = Tree(server)
        self.pillar = PillarSources(master, options.optional_ext_pillars)


class Compiler:
    """Call `handle` on the main thread, one call at a time."""

    def __init__(self, master_opts: Mapping[str, Any], options: object) -> None:
        self._master = master_options(master_opts)
        self._options = Options.read(options, os.path.dirname(self._master["conf_file"]))
        blocks = plain([options, master_opts.get("engines")])
        self._site = SiteData(custom_keys(self._master, blocks), self._options.data_file)
        self._server = FileServer(self._master)
        self._shared = Shared(self._master)
        self._revisions = Revisions(self._master, self._server, self._options.data_file)
        self._providers = Providers(
            self._server, self._options.saltenv or "base", self._options.grains_providers
        )
        self._reading: _Reading | None = None
        # By the name of each plan's scratch folder, with the time of its last call.
        self._plans: dict[str, tuple[plan.Plan, float]] = {}
        self._overruns: deque[tuple[str, object]] = deque(maxlen=64)
        self._ops: dict[str, Callable[[Args], Any]] = {
            "pillar": self._pillar,
            "compile": self._compile,
            "single": lambda args: single(args["fun"], args["name"], renamed(args.get("kwargs") or {})),
            "config_get": self._config_get,
            "grains": lambda args: {"providers": self._providers.run(_grains(args))},
            "plan_prepare": lambda args: plan.prepare(self._master, self._options, args),
            "plan_compare": self._plan_compare,
            "plan_discard": lambda args: plan.discard(self._master, args["candidate"]),
            "revision": lambda _: {**self._revisions.current(), "grains": self._providers.revision()},
        }

    def handle(self, op: str, args: Args | None) -> Any:
        if op not in self._ops:
            raise CompilerError(f"The compiler has no call '{op}'. Reinstall Halosphere.")
        args = args or {}
        self._plans = {
            key: kept for key, kept in self._plans.items() if time.monotonic() < kept[1] + _PLAN_KEPT
        }
        wave, limit = (op, args.get("epoch")), self._options.compile_timeout
        hurried = "epoch" in args and self._overruns.count(wave) >= _PATIENCE and limit > _SHORT_LIMIT
        try:
            with time_limit(_SHORT_LIMIT if hurried else limit):
                return self._ops[op](args)
        except Overrun:
            self._reading, self._plans = None, {}
            self._server.reconnect()
            self._overruns.append(wave)
            cut = f" (cut to {_SHORT_LIMIT:g} s after other objects ran over it)" if hurried else ""
            raise CompilerError(
                f"The {op} call ran over the limit of {limit:g} s{cut}. "
                "Look for a template that loops or waits, or raise the engine's compile_timeout."
            ) from None
        except CompilerError:
            raise
        except Exception as error:
            raise CompilerError(f"The {op} call failed: {withheld(error, f'The {op} call')}") from None

    def close(self) -> None:
        """Ends the providers' processes. They also end by themselves when this process does."""
        self._providers.stop()

    def _read(self, args: Args) -> _Reading:
        reading, epoch = self._reading, args["epoch"]
        if reading is not None and time.monotonic() > reading.expires:
            reading = None
        if reading is None or epoch not in reading.epochs:
            recent = {epoch, *(sorted(reading.epochs)[-16:] if reading else ())}
            self._reading = None
            self._reading = reading = _Reading(self._master, self._options, self._server, self._site, recent)
        return reading

    def _scope(self, args: Args, site: dict[str, Any], pillar: dict[str, Any]) -> Scope:
        saltenv = text(args.get("saltenv")) or self._options.saltenv
        pillarenv = text(args.get("pillarenv")) or self._options.pillarenv_for(self._master, saltenv)
        return Scope(
            id=args["object"]["id"],
            grains=_grains(args),
            pillar=pillar,
            site=site,
            saltenv=saltenv,
            pillarenv=pillarenv,
            test=bool(args.get("test")),
            merge_lists=self._master["pillar_merge_lists"],
        )

    def _open(self, args: Args) -> dict[str, Any]:
        blob = args["pillar"]
        pillar: dict[str, Any] = self._shared.memo.get(("blob", blob), lambda: salt.payload.loads(blob))
        return pillar

    def _pillar(self, args: Args) -> dict[str, Any]:
        try:
            reading = self._read(args)
            scope = self._scope(args, reading.site, {})
            pillar = ObjectPillar(self._shared, reading.pillar, scope).compile(_override(args))
        except CompilerError as error:
            pillar = {"_errors": [str(error)]}
        return {"pillar": salt.payload.dumps(pillar), "errors": list(pillar.get("_errors", []))}

    def _compile(self, args: Args) -> dict[str, Any]:
        try:
            reading, pillar = self._read(args), self._open(args)
            if failure := pillar_failure(pillar):
                return failure
            if override := _override(args):
                pillar = merge(self._master, pillar, override)
            scope = self._scope(args, reading.site, pillar)
            top = self._options.state_top or self._master["state_top"]
            states = KeepingStates(self._shared, reading.states, scope, top, lambda: self._master_tops)
            return states.compile(args.get("show") or "low", args.get("mods"), args.get("exclude"))
        except CompilerError as error:
            return {"errors": [str(error)]}

    def _plan_compare(self, args: Args) -> dict[str, Any]:
        candidate = args["candidate"]
        if kept := self._plans.get(candidate["scratch"]):
            current = kept[0]
        else:
            site = self._site.read()
            current = plan.Plan(
                Shared(self._master, self._shared.library),
                self._options,
                self._server,
                candidate,
                lambda target, pillar: self._scope(target, site, pillar),
                lambda: self._master_tops,
            )
        answer = current.compare(args["objects"])
        self._plans[candidate["scratch"]] = current, time.monotonic()
        return answer

    def _config_get(self, args: Args) -> Any:
        scope = self._scope(args, self._read(args).site, self._open(args))
        kwargs = {k: v for k, v in (args.get("kwargs") or {}).items() if not k.startswith("__")}
        return scope.config_get(*(args.get("args") or ()), **kwargs)

    @cached_property
    def _master_tops(self) -> Any:
        """One loader serves all objects, as one serves all of a master's minions."""
        return salt.loader.tops(plain(self._master))


def _grains(args: Args) -> dict[str, Any]:
    release = {
        "saltversion": salt.version.__version__,
        "saltversioninfo": list(salt.version.__version_info__),
    }
    return {**release, **copied(args["object"]["grains"]), "id": args["object"]["id"]}


def _override(args: Args) -> dict[str, Any]:
    override = args.get("override")
    if override is not None and not isinstance(override, dict):
        raise CompilerError("Pillar data must be formatted as a dictionary")
    return copied(override or {})
