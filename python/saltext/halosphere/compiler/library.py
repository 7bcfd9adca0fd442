"""Salt's own functions and matchers, answering for one object at a time without a loader.

A loader takes tens of milliseconds to build and keeps copies of the object that it was built for. Here each
module is copied once, under a private name, and its copy is pointed at an object's data. Salt's modules
are left as they are.
"""

from collections.abc import Callable, Mapping
from typing import Any

from .borrow import private_copy
from .errors import CompilerError
from .scope import Scope
from .sharing.calls import record_match

Function = Callable[..., Any]

# None of these reads the machine that it runs on, or keeps anything between calls.
_FUNCTIONS = {
    "grains": "get item items ls has_value filter_by equals",
    "pillar": "get fetch item raw keys filter_by",
    "match": "compound glob grain grain_pcre ipcidr list pcre pillar pillar_pcre filter_by search_by ifelse",
    "defaults": "merge deepcopy update",
    "slsutil": "update merge merge_all banner boolstr",
    "hashutil": "digest base64_b64encode base64_b64decode base64_encodestring base64_decodestring "
    "md5_digest sha256_digest sha512_digest",
    "log": "debug info warning error critical",
}
_MODULE_FILES = {"log": "logmod"}
_MATCHERS = "compound glob grain grain_pcre ipcidr list nodegroup pcre pillar pillar_exact pillar_pcre"
# These ask about things that only a minion has.
_NEVER_MATCH = "data range resource managing_minion"


class Library:
    def __init__(self, master: Mapping[str, Any]) -> None:
        self._settings = {
            key: master.get(key) for key in ("nodegroups", "pillar_merge_lists", "pillar_raise_on_missing")
        }
        self.modules = {
            name: private_copy(f"salt.modules.{_MODULE_FILES.get(name, name)}", self) for name in _FUNCTIONS
        }
        self.functions: dict[str, Function] = {
            f"{module}.{name}": function
            for module, names in _FUNCTIONS.items()
            for name in names.split()
            if (function := vars(self.modules[module]).get("list_" if name == "list" else name))
        }
        matchers = {name: private_copy(f"salt.matchers.{name}_match", self) for name in _MATCHERS.split()}
        self._matchers: dict[str, Function] = {
            f"{name}_match.match": self._recording(name, matcher.match) for name, matcher in matchers.items()
        }
        self._matchers.update({f"{name}_match.match": _no_match for name in _NEVER_MATCH.split()})
        self._spaces = [vars(module) for module in (*self.modules.values(), *matchers.values())]
        self._scope: Scope | None = None

    def _recording(self, kind: str, match: Function) -> Function:
        if kind in ("compound", "nodegroup"):  # they call the others
            return match

        def call(target: Any, *args: Any, **kwargs: Any) -> Any:
            scope, answer = self._scope, match(target, *args, **kwargs)
            if scope is not None and scope.reads is not None:
                # Only the matcher of globs is given arguments by their place.
                minion_id = args[1] if len(args) > 1 else kwargs.get("minion_id")
                if minion_id in (None, "", scope.id) or kind not in ("glob", "list", "pcre"):
                    record_match(scope.reads, kind, target, kwargs.get("delimiter", ":"), bool(answer))
            return answer

        return call

    def point_at(self, scope: Scope, functions: Mapping[str, Function]) -> None:
        """Every function answers for `scope` from now on, and calls other modules through `functions`."""
        if scope is self._scope:
            return
        dunders = {
            "__opts__": {**self._settings, **scope.opts, "id": scope.id},
            "__grains__": scope.grains,
            "__pillar__": scope.pillar,
            "__context__": {"matchers": self._matchers},
            "__salt__": functions,
        }
        self._scope = None
        for space in self._spaces:
            space.update(dunders)
        vars(self.modules["pillar"])["items"] = functions["pillar.items"]
        self._scope = scope

    def confirm_top(self, target: Any, entries: Any, nodegroups: Any = None) -> bool:
        """Whether one target of a top file matches the object."""
        named = [entry["match"] for entry in entries if isinstance(entry, dict) and "match" in entry]
        kind = named[-1] if named else "compound"
        matcher = self._matchers.get(f"{kind}_match.match")
        if matcher is None:
            raise CompilerError(
                f"The top file's matcher '{kind}' is not available to vSphere objects. "
                f"Use one of: {', '.join(_MATCHERS.split())}."
            )
        return bool(matcher(target, nodegroups) if kind == "nodegroup" else matcher(target))


def _no_match(*_args: object, **_kwargs: object) -> bool:
    return False
