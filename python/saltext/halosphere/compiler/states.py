"""Top file, high data and low chunks for one object, by Salt's own compiler."""

from collections.abc import Callable
from typing import Any

import salt.state
import salt.utils.args
import salt.utils.dictupdate
from salt.exceptions import SaltRenderError

from .errors import CompilerError, withheld, without_secrets
from .files import Tree
from .functions import Functions, add_state_helpers, top_matchers
from .pillar import top_url
from .renderers import Renderers, Shared
from .scope import Scope

Result = dict[str, Any]

# The options that a master gives its minions for compiling.
_FROM_MASTER = (
    "renderer",
    "state_top_saltenv",
    "nodegroups",
    "state_auto_order",
    "top_file_merging_strategy",
    "env_order",
    "default_top",
    "master_tops_first",
)


class _EveryStateWatches:
    """Salt 3008 turns `watch` into `require` for a module with no `mod_watch`. The run decides that here."""

    def __contains__(self, name: str) -> bool:
        return name.endswith(".mod_watch")


class _State(salt.state.State):  # type: ignore[misc]
    """The compiling half of Salt's `State`: it has no module to run."""

    def _gather_pillar(self) -> Any:
        return self.opts["pillar"]

    def load_modules(self, *_args: object, **_kwargs: object) -> None:
        self.functions = self._trusted_functions = {"config.option": lambda *_args, **_kwargs: False}
        self.states = _EveryStateWatches()


class ObjectStates(salt.state.BaseHighState):  # type: ignore[misc]
    """Serves one call. Salt's class collects what it has rendered, so reuse would mix objects."""

    def __init__(
        self, shared: Shared, tree: Tree, scope: Scope, state_top: str, tops: Callable[[], Any]
    ) -> None:
        self._shared, self._scope, self._tops = shared, scope, tops
        self.client = tree
        self._rendered: set[str] = set()
        opts = {
            **{key: shared.master.get(key) for key in _FROM_MASTER},
            **scope.opts,
            "local_state": True,
            "state_top": top_url(state_top),
            "file_roots": {},
            # `Renderers` enforces these, and fails where Salt would skip.
            "renderer_whitelist": [],
            "renderer_blacklist": [],
        }
        super().__init__(opts)
        functions = Functions(shared.library, scope)
        self.matchers = top_matchers(functions)
        self.state = _State(opts, jid="compile", file_client=tree)
        self.state.rend = Renderers(shared, scope, functions, tree)
        add_state_helpers(functions, tree, self.state.rend)

    def _master_tops(self) -> Any:
        """As the master does it, except that a failure is an error: its states would go unchecked."""
        found: dict[str, Any] = {}
        for name in self._shared.master["master_tops"] or ():
            try:
                matches = self._tops()[name](opts=self._scope.opts, grains=self._scope.grains)
                found = salt.utils.dictupdate.merge(found, matches, merge_lists=True)
            except Exception as error:
                raise CompilerError(
                    f"Top function {name} failed with error {withheld(error, name)}"
                ) from None
        return found

    def render_state(self, sls: str, *args: Any, **kwargs: Any) -> Any:
        self._rendered.add(str(sls))
        return super().render_state(sls, *args, **kwargs)

    def compile(self, show: str, mods: object, exclude: object) -> Result:
        result = self._compile(show, mods, exclude)
        if "errors" not in result:
            return result
        secrets = [self._scope.pillar, self._scope.site, _stray_text(self.building_highstate)]
        return {"errors": without_secrets(result["errors"], secrets, [*self._rendered, *self.client.envs()])}

    def _compile(self, show: str, mods: object, exclude: object) -> Result:
        if mods and show != "top":
            matches = {self.opts["saltenv"] or "base": _names(mods)}
        else:
            try:
                # Not `get_top`, which turns a top file that does not render into an empty one.
                top = self.merge_tops(self.get_tops())
                if errors := self.verify_tops(top):
                    return {"errors": errors}
                matches = dict(self.top_matches(top))
            except SaltRenderError as error:
                return {"errors": [f"Unable to render top file: {error}"]}
            except (AttributeError, TypeError, ValueError) as error:
                cause = withheld(error, "Reading the top file")
                return {"errors": [f"The top file must map environments to targets to lists of SLS: {cause}"]}
            if not matches:
                return {"value": [] if show == "low" else {}, "no_top": True}
            if show == "top":
                return {"value": matches}
        try:
            return self._compile_matches(matches, show, bool(mods), exclude)
        except (AttributeError, LookupError, StopIteration, TypeError, ValueError) as error:
            # Salt's compiler trips over some malformed declarations before it verifies them.
            names = ", ".join(str(name) for names in matches.values() for name in names)
            cause = withheld(error, f"Compiling {names}")
            return {"errors": [f"A state declaration is malformed in one of the SLS {names}: {cause}"]}

    def _compile_matches(self, matches: dict[str, Any], show: str, named: bool, exclude: object) -> Result:
        high, errors = self.render_highstate(matches)
        if show == "high" and named:
            errors += self.state.verify_high(high)
        if errors:
            return {"errors": errors}
        if exclude:
            high.setdefault("__exclude__", []).extend(_names(exclude))
        if show == "high":
            return {"value": high}
        result = self._chunks(high)
        return result if "errors" in result else {**result, "sls": sorted(self._rendered)}

    def _chunks(self, high: dict[str, Any]) -> Result:
        inputs = ("low", high, self._scope.grains.get("state_runs_disabled"))
        result: Result = self._shared.memo.get(inputs, lambda: self._low(high))
        return result

    def _low(self, high: dict[str, Any]) -> Result:
        high, errors = self.state.reconcile_extend(high)
        if errors := errors + self.state.verify_high(high):
            return {"errors": errors}
        high, errors = self.state.requisite_in(high)
        if errors:
            return {"errors": errors}
        chunks = self.state.compile_high_data(self.state.apply_exclude(high))
        if isinstance(chunks, tuple):  # from Salt 3008 on
            chunks, errors = chunks
        if errors:
            return {"errors": errors}
        _keep_names(high, chunks)
        return {"value": chunks}


def _keep_names(high: dict[str, Any], chunks: list[dict[str, Any]]) -> None:
    """Salt puts the id in place of a `name` that is no string. The engine must see what was written."""
    for chunk in chunks:
        for argument in high.get(chunk["__id__"], {}).get(chunk["state"], []):
            if isinstance(argument, dict) and not isinstance(argument.get("name", ""), str):
                # In a list, so that null can be told from no key.
                chunk["__given_name__"] = [argument["name"]]


def pillar_failure(pillar: dict[str, Any]) -> Result | None:
    errors = pillar.get("_errors")
    return {"errors": ["Pillar failed to render with the following messages:", *errors]} if errors else None


def _stray_text(high: dict[str, Any]) -> list[str]:
    """Text where an argument should be, such as `- password:x`. Salt quotes it as a function's name."""
    bodies = [body for body in high.values() if isinstance(body, dict)]
    lists = [items for body in bodies for key, items in body.items() if not str(key).startswith("__")]
    texts = [item for items in lists if isinstance(items, list) for item in items if isinstance(item, str)]
    return [text for text in texts if not text.isidentifier()]


def _names(given: object) -> list[Any]:
    """SLS names, from a list or from `a,b`."""
    names = given if isinstance(given, list) else salt.utils.args.split_input(str(given))
    return [name if isinstance(name, dict) else str(name) for name in names]


def single(fun: object, name: object, kwargs: dict[str, Any]) -> Result:
    """The chunk that `state.single` runs. As in Salt it has no SLS, environment or order."""
    state, _, function = str(fun).partition(".")
    if not state or not function:
        return {"errors": ["Invalid function passed"]}
    if not isinstance(name, str):
        return {"errors": [f"ID '{name}' is not formed as a string, but is a {type(name).__name__}"]}
    arguments = {key: value for key, value in kwargs.items() if not key.startswith("__pub_")}
    return {"value": [{**arguments, "state": state, "fun": function, "__id__": name, "name": name}]}
