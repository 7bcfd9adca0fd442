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
import jinja2.defaults
import jinja2.sandbox
import salt.utils.data
import salt.utils.jinja
import salt.utils.templates
from salt.exceptions import CommandExecutionError, SaltInvocationError, SaltRenderError
from salt.utils.decorators.jinja import JinjaGlobal, JinjaTest

from .files import Tree
from .filters import salt_filters
from .memo import Memo

_MAX_COMPILED = 1000
_HEADER = "#jinja2:"
# Without these, Jinja gives a text back as it is, unless it has a setting that is not about blocks.
_NOT_PLAIN = re.compile(r"\{[{%#]|\r")
_ABOUT_BLOCKS = {"trim_blocks", "lstrip_blocks"}


class Templates:
    def __init__(self, master: Mapping[str, Any], memo: Memo) -> None:
        self.memo = memo
        self.compiled: OrderedDict[object, Any] = OrderedDict()
        legacy = {name: True for name in ("trim_blocks", "lstrip_blocks") if master.get(f"jinja_{name}")}
        self._top_settings = {**_settings(master.get("jinja_env")), **legacy}
        self._sls_settings = {**_settings(master.get("jinja_sls_env")), **legacy}
        self._undefined = jinja2.Undefined if master.get("allow_undefined") else jinja2.StrictUndefined

    def render(self, source: str, context: dict[str, Any], tree: Tree, restricted: bool) -> str:
        ending = "\n" if source.endswith("\n") else ""
        source, own_settings = _split_header(source)
        settings = {**(self._sls_settings if context["sls"] else self._top_settings), **own_settings}
        if settings.keys() <= _ABOUT_BLOCKS and not _NOT_PLAIN.search(source):
            return source.removesuffix("\n") + ending
        environment = _Environment(
            extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols", _Serializers],
            loader=_Loader(tree, context["saltenv"]),
            undefined=self._undefined,
            **settings,
        )
        environment.templates = self
        environment.dialect = (restricted, repr(settings))
        environment.filters.update(salt_filters(restricted))
        environment.tests.update(JinjaTest.salt_jinja_tests, list=salt.utils.data.is_list)
        shared = JinjaGlobal.salt_jinja_globals
        environment.globals.update(
            {"raise": shared["raise"]} if restricted else shared,
            odict=OrderedDict,
            show_full_context=salt.utils.jinja.show_full_context,
            ifelse=context["salt"]["match.ifelse"],
        )
        environment.globals.update(context)
        try:
            return str(environment.from_string(source).render(context)) + ending
        except Exception as error:
            raise _worded(error, source, context) from None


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


def _worded(error: Exception, source: str, context: dict[str, Any]) -> Exception:
    """The error as Salt words it, with the lines around the fault."""
    if isinstance(error, jinja2.UndefinedError):
        opening = "Jinja variable"
    elif isinstance(error, (jinja2.TemplateRuntimeError, jinja2.TemplateSyntaxError)):
        opening = "Jinja syntax error:"
    elif isinstance(error, (SaltInvocationError, CommandExecutionError)):
        opening = "Problem running salt function in Jinja template:"
    else:
        opening = "Jinja error:"
    trace = traceback.extract_tb(error.__traceback__)
    line, excerpt = None, ""
    if salt.utils.templates._get_jinja_error_slug(trace):
        line, excerpt = salt.utils.templates._get_jinja_error(trace, context=context)
    worded: Exception = SaltRenderError(f"{opening} {error}{excerpt}", line, source if line else "")
    return worded


class _Environment(jinja2.sandbox.SandboxedEnvironment):  # type: ignore[misc]
    templates: Templates
    dialect: object

    def compile(self, source: str, name: str | None = None, filename: str | None = None) -> Any:
        compiled, key = self.templates.compiled, (source, name, filename, self.dialect)
        if key not in compiled:
            compiled[key] = super().compile(source, name, filename)
            if len(compiled) > _MAX_COMPILED:
                compiled.popitem(last=False)
        compiled.move_to_end(key)
        return compiled[key]


class _Serializers(salt.utils.jinja.SerializerExtension):  # type: ignore[misc]
    """`import_yaml` renders its file for every object, but parses each distinct result once."""

    def load_yaml(self, value: Any) -> Any:
        parse = super().load_yaml
        if not isinstance(value, (str, jinja2.environment.TemplateModule)):
            return parse(value)
        text = str(value)
        return self.environment.templates.memo.get(("load_yaml", text), lambda: parse(text))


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
