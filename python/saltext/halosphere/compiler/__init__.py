"""The compiler: pillar, top files and SLS for objects, rendered inside the master by Salt's own rules.

`docs/protocol.md` lists the calls. Objects share compiled Jinja code, the names of files, and the results of
pure functions keyed on their whole input. Each call here renders; with `record` it also says what it read,
and the engine then spares the call for objects that agree on that.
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
from .reading import Reading
from .renderers import Shared
from .revision import Revisions
from .scope import Scope
from .sharing.reads import Reads
from .sharing.recipe import RecordingStates, render_part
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
# Seconds for which the files of a plan are remembered after its last call.
_PLAN_KEPT = 10.0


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
        self._reading: Reading | None = None
        self._epochs: list[int] = []
        self._expires = 0.0
        # By the name of each plan's scratch folder, with the time of its last call.
        self._plans: dict[str, tuple[Reading, float]] = {}
        self._overruns: deque[tuple[str, object]] = deque(maxlen=64)
        self._ops: dict[str, Callable[[Args], Any]] = {
            "pillar": self._pillar,
            "compile": self._compile,
            "part": self._part,
            "look": self._look,
            "single": lambda args: single(args["fun"], args["name"], renamed(args.get("kwargs") or {})),
            "config_get": self._config_get,
            "grains": lambda args: {"providers": self._providers.run(_grains(args))},
            "plan_prepare": lambda args: plan.prepare(self._master, self._options, args),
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
        wave, limit = (op.replace("part", "compile"), args.get("epoch")), self._options.compile_timeout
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
                f"The {wave[0]} call ran over the limit of {limit:g} s{cut}. "
                "Look for a template that loops or waits, or raise the engine's compile_timeout."
            ) from None
        except CompilerError:
            raise
        except Exception as error:
            raise CompilerError(f"The {op} call failed: {withheld(error, f'The {op} call')}") from None

    def close(self) -> None:
        """Ends the providers' processes. They also end by themselves when this process does."""
        self._providers.stop()

    def _read(self, args: Args) -> Reading:
        """What has been read since the newest of `_epochs` began is fresh enough for all of them."""
        if candidate := args.get("candidate"):
            return self._read_candidate(candidate)
        if time.monotonic() > self._expires:
            self._reading, self._epochs = None, []
        if self._reading is None or args["epoch"] not in self._epochs:
            self._reading, self._expires = None, time.monotonic() + _LONGEST_REUSE
            self._epochs = [*self._epochs[-16:], args["epoch"]]
            pillar = PillarSources(self._master, self._options.optional_ext_pillars)
            self._reading = Reading(self._shared, self._site.read(), Tree(self._server), pillar)
        return self._reading

    def _read_candidate(self, candidate: Args) -> Reading:
        if kept := self._plans.get(candidate["scratch"]):
            reading = kept[0]
        else:
            reading = plan.reading(self._shared, self._options, self._server, self._site.read(), candidate)
        self._plans[candidate["scratch"]] = reading, time.monotonic()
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
        reads = None
        try:
            reading = self._read(args)
            scope = self._scope(args, reading.site, {})
            scope.reads = reads = Reads(scope.opts, None, reading) if args.get("record") else None
            pillar = ObjectPillar(reading.shared, reading.pillar, scope).compile(_override(args))
        except CompilerError as error:
            pillar = {"_errors": [str(error)]}
        result = {"pillar": salt.payload.dumps(pillar), "errors": list(pillar.get("_errors", []))}
        return result if reads is None or "_errors" in pillar else {**result, "reads": reads.recorded()}

    def _compile(self, args: Args) -> dict[str, Any]:
        tree = self._read(args).states if "candidate" in args else None
        if not isinstance(tree, plan.CandidateTree):
            return self._states(args)
        tree.begin()
        return {**self._states(args), "touched": tree.touched}

    def _states(self, args: Args) -> dict[str, Any]:
        try:
            reading, pillar = self._read(args), self._open(args)
            if failure := pillar_failure(pillar):
                return failure
            if override := _override(args):
                pillar = merge(self._master, pillar, override)
            scope = self._scope(args, reading.site, pillar)
            top = self._options.state_top or self._master["state_top"]
            given = (reading.shared, reading.states, scope, top, lambda: self._master_tops)
            reads = Reads(scope.opts, pillar, reading)
            states = RecordingStates(*given, reads) if args.get("record") else KeepingStates(*given)
            return states.compile(args.get("show") or "low", args.get("mods"), args.get("exclude"))
        except CompilerError as error:
            return {"errors": [str(error)]}

    def _part(self, args: Args) -> dict[str, Any] | None:
        reading = self._read(args)
        scope = self._scope(args, reading.site, self._open(args))
        reads = Reads(scope.opts, scope.pillar, reading)
        return render_part(reading.shared, reading.states, scope, reads, *args["part"])

    def _look(self, args: Args) -> list[str]:
        reading = self._read(args)
        return [reading.look(tuple(name)) for name in args["names"]]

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
