"""Jinja as Salt sets it up, with only the compiled code shared between renders.

Each render gets a new environment. One that lived longer would keep imported modules, and with them the
values of the object that first imported them.
"""

import json
import os
import re
import traceback
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

import jinja2
import jinja2.compiler
import jinja2.defaults
import jinja2.sandbox
import salt.utils.data
import salt.utils.jinja
import salt.utils.templates
from salt.exceptions import CommandExecutionError, SaltInvocationError, TemplateError
from salt.utils.decorators.jinja import JinjaGlobal, JinjaTest

from . import missing
from .errors import RenderError, withheld
from .files import Tree
from .filters import salt_filters
from .memo import Memo
from .sharing.reads import Reads
from .sharing.syntax import Read, reads_of
from .size import parsed

_MAX_COMPILED = 1000
_HEADER = "#jinja2:"
# Without these, Jinja gives a text back as it is, unless it has a setting that is not about blocks.
_NOT_PLAIN = re.compile(r"\{[{%#]|\r")
_ABOUT_BLOCKS = {"trim_blocks", "lstrip_blocks"}
# The tests and globals that Salt registers. What one of a site's own reads is not known.
_SALTS_OWN = {"match", "equalto", "raise", "ifelse"}
_FOLLOWED = ("int", *missing.TEXT_FILTERS.split(), *missing.DATA_FILTERS.split())


class Templates:
    def __init__(self, master: Mapping[str, Any], memo: Memo) -> None:
        self.memo = memo
        self.compiled: OrderedDict[object, tuple[Any, list[Read | None]]] = OrderedDict()
        legacy = {name: True for name in ("trim_blocks", "lstrip_blocks") if master.get(f"jinja_{name}")}
        self._top_settings = {**_settings(master.get("jinja_env")), **legacy}
        self._sls_settings = {**_settings(master.get("jinja_sls_env")), **legacy}
        self._undefined = jinja2.Undefined if master.get("allow_undefined") else jinja2.StrictUndefined

    def render(
        self,
        source: str,
        context: dict[str, Any],
        tree: Tree,
        restricted: bool,
        reads: Reads | None = None,
    ) -> str:
        ending = "\n" if source.endswith("\n") else ""
        source, own_settings = _split_header(source)
        settings = {**(self._sls_settings if context["sls"] else self._top_settings), **own_settings}
        if settings.keys() <= _ABOUT_BLOCKS and not _NOT_PLAIN.search(source):
            return source.removesuffix("\n") + ending
        environment = (_StateEnvironment if restricted else _Environment)(
            extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols", _Serializers],
            loader=_Loader(tree, context["saltenv"]),
            undefined=self._undefined,
            **settings,
        )
        environment.templates, environment.reads = self, reads
        environment.dialect = (restricted, repr(settings))
        environment.filters.update(salt_filters(restricted))
        if restricted:
            environment.finalize, filters = missing.printed, environment.filters
            filters.update({name: missing.following(name, filters[name]) for name in _FOLLOWED})
        environment.tests.update(JinjaTest.salt_jinja_tests, list=salt.utils.data.is_list)
        shared = JinjaGlobal.salt_jinja_globals
        if reads is not None and {*JinjaTest.salt_jinja_tests, *(() if restricted else shared)} - _SALTS_OWN:
            reads.give_up()
        environment.globals.update(
            {"raise": shared["raise"]} if restricted else shared,
            odict=OrderedDict,
            show_full_context=salt.utils.jinja.show_full_context,
            ifelse=lambda *args, **kwargs: context["salt"]["match.ifelse"](*args, **kwargs),
        )
        environment.globals.update(context)
        try:
            return missing.joined((environment.from_string(source).render(context), ending))
        except Exception as error:
            raise _worded(error, context) from None


def _settings(given: object) -> dict[str, Any]:
    named = {str(key).lower(): value for key, value in given.items()} if isinstance(given, Mapping) else {}
    return {key: value for key, value in named.items() if hasattr(jinja2.defaults, key.upper())}


def _split_header(source: str) -> tuple[str, dict[str, Any]]:
    """Takes out a `#jinja2: {...}` line, which comes first or follows the renderer line."""
    if _HEADER not in source:
        return source, {}
    lines = source.splitlines(keepends=True)
    at = int(source.startswith("#!") and not source.startswith("#!/") and len(lines) > 1)
    try:
        settings = json.loads(lines[at].removeprefix(_HEADER)) if lines[at].startswith(_HEADER) else None
    except ValueError:
        settings = None
    if not isinstance(settings, dict):
        return source, {}
    return "".join(lines[:at] + lines[at + 1 :]), _settings(settings)


def _worded(error: Exception, context: dict[str, Any]) -> Exception:
    """The error in Salt's words, with its line. Its text is kept only where it is made of names."""
    where = f"Rendering {context['sls'] or 'a top file or template'}"
    if isinstance(error, jinja2.UndefinedError):
        text = f"Jinja variable {error}"
    elif isinstance(error, jinja2.TemplateSyntaxError):
        text = f"Jinja syntax error: {error.message}"
    elif isinstance(error, (RenderError, TemplateError, jinja2.TemplateNotFound)):
        text = f"Jinja error: {error}"
    elif isinstance(error, (SaltInvocationError, CommandExecutionError)):
        text = f"Problem running salt function in Jinja template: {withheld(error, where)}"
    else:
        text = f"Jinja error: {withheld(error, where)}"
    if frame := salt.utils.templates._get_jinja_error_slug(traceback.extract_tb(error.__traceback__)):
        imported = "" if frame[0].startswith("<") else f" of {os.path.basename(frame[0])}"
        text += f"; line {frame[1]}{imported}"
    return RenderError(text)


class _Environment(jinja2.sandbox.SandboxedEnvironment):  # type: ignore[misc]
    templates: Templates
    dialect: object
    reads: Reads | None

    def compile(self, source: str, name: str | None = None, filename: str | None = None) -> Any:
        compiled, key = self.templates.compiled, (source, name, filename, self.dialect)
        if key not in compiled:
            tree = self.parse(source, name, filename)
            reads = list(dict.fromkeys(reads_of(tree)))
            compiled[key] = super().compile(tree, name, filename), reads
            if len(compiled) > _MAX_COMPILED:
                compiled.popitem(last=False)
        compiled.move_to_end(key)
        code, reads = compiled[key]
        if self.reads is not None:
            for read in reads:
                if read is None:
                    self.reads.give_up()
                else:
                    self.reads.value(*read)
        return code


class _Generator(jinja2.compiler.CodeGenerator):  # type: ignore[misc]
    def visit_Concat(self, node: Any, frame: Any) -> None:
        """Compiles `a ~ b` as it would `{{ a }}{{ b }}`."""
        self.write("environment.concat((")
        for part in node.nodes:
            self.write("str(environment.finalize(")
            self.visit(part, frame)
            self.write(")), ")
        self.write("))")


class _StateEnvironment(_Environment):
    """Keeps the mark of a missing value through each way of putting text together."""

    code_generator_class = _Generator
    concat = staticmethod(missing.joined)
    intercepted_binops = frozenset("+%")

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        return missing.derived(super().call_binop(context, operator, left, right), (left, right))

    def call(self, context: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = super().call(context, function, *args, **kwargs)
        if not isinstance(result, str) or isinstance(function, jinja2.runtime.Macro):
            return result
        if getattr(function, "__name__", None) in ("format", "join"):
            return missing.derived(result, (args, kwargs))
        return missing.derived(result, getattr(function, "__self__", None), none_too=False)


class _Serializers(salt.utils.jinja.SerializerExtension):  # type: ignore[misc]
    """`import_yaml` renders its file for every object, but parses each distinct result once."""

    def load_yaml(self, value: Any) -> Any:
        return self._load("load_yaml", value, super().load_yaml)

    def load_json(self, value: Any) -> Any:
        return self._load("load_json", value, super().load_json)

    def _load(self, kind: str, value: Any, parse: Any) -> Any:
        if not isinstance(value, (str, jinja2.environment.TemplateModule)):
            return parse(value)
        text = missing.unmarked(str(value))
        return self.environment.templates.memo.get(
            (kind, text), lambda: parsed(text, parse, f"The text of {kind}", kind == "load_yaml")
        )


class _Loader(salt.utils.jinja.SaltCacheLoader):  # type: ignore[misc]
    """Salt's rules for relative imports, on files read where they lie. What `tree` lacks is not found."""

    def __init__(self, tree: Tree, saltenv: str) -> None:
        super().__init__({"cachedir": ""}, str(saltenv))
        self._tree = tree

    def check_cache(self, template: str) -> None:
        path = self._tree.find(template, self.saltenv)
        name = template if path.endswith(template) else os.path.normpath(template)
        self.searchpath = [path.removesuffix(name)] if path else []
        self.cached = [template]
