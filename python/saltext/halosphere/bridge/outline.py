"""What a file's text says of the files that it loads, without rendering it.

`includes` and `uses` hold for every minion. What depends on the minion is under `may_include` and `may_use`,
which name too much rather than too little.
"""

import glob
import posixpath
import re
from dataclasses import dataclass, field
from typing import Any

import jinja2
import salt.utils.jinja
import salt.utils.yaml
from jinja2 import nodes

# Stands for text that only a render can give.
UNKNOWN = "\x00"
KEYWORDS = ("include", "extend", "exclude")

_JINJA = re.compile(r"\{[{%#]")
_TRIMMING = re.compile(r"(?<=\{[{%#])[-+]|[-+](?=[}%#]\})")
_COMMENT = re.compile(rf"^[ \t]*#[^\n{UNKNOWN}]*$", re.MULTILINE)
_INCLUDE_BLOCK = re.compile(r"^include[ \t]*:.*(?:\n(?:[ \t#-].*)?$)*", re.MULTILINE)
_FREE_TEXT = re.compile(rf"^[ \t]*{UNKNOWN}[^:\n]*$", re.MULTILINE)
_STATE_ID = re.compile(
    rf"^(?!['\"]?(?:include|extend|exclude)['\"]?\s*:|__)[^\s#{{\[{UNKNOWN}-].*:(?:\s|$)", re.MULTILINE
)
_URL = re.compile(r"salt://([\w./-]*)")
_READS_A_FILE = re.compile(r"cp\.(get|cache|hash)_\w+|slsutil\.renderer|jinja\.(import_\w+|load_map)")
_DATA_FORMATS = {"yaml", "json", "gpg"}
_OTHER_TEMPLATES = {"mako", "wempy", "cheetah", "genshi"}

_environment = jinja2.Environment(
    extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols", salt.utils.jinja.SerializerExtension]
)


@dataclass
class Outline:
    #: As in the SLS: names, or `{saltenv: name}`.
    includes: list[Any] = field(default_factory=list)
    may_include: list[Any] = field(default_factory=list)
    may_include_anything: bool = False
    #: It declares a state for whoever renders it.
    has_state: bool = False
    may_exclude: bool = False
    uses: list[str] = field(default_factory=list)
    #: Globs.
    may_use: list[str] = field(default_factory=list)


def outline(path: str, text: str, renderer: str) -> Outline:
    """`renderer` is the pipeline of an SLS that names none."""
    found, text = Outline(), text.replace("\r\n", "\n")
    is_sls = path.endswith(".sls")
    if text.startswith("#!") and not text.startswith("#!/"):
        renderer = text[2:].partition("\n")[0]
    pipeline = {step.strip() for step in re.split(r"[|_]", renderer)}
    is_understood = pipeline <= {"jinja", *_DATA_FORMATS} and "#jinja2:" not in text
    template = None
    if _JINJA.search(text) and ("jinja" in pipeline or not is_sls):
        try:
            template = _Template(path, text, found)
        except (jinja2.TemplateError, RecursionError):
            is_understood = False
    if not is_sls:
        return found
    if not is_understood:
        found.may_include_anything = found.may_exclude = True
        found.may_use += [glob.escape(start) + "*" for start in _URL.findall(text)]
        found.may_use += ["*"] * bool(pipeline & _OTHER_TEMPLATES)
    elif template:
        _read_template(template, found)
    else:
        _read_data(text, found)
    return found


def _load(text: str) -> dict[Any, Any] | None:
    try:
        data = salt.utils.yaml.safe_load(text) or {}
    except Exception:  # Its message may quote a secret.
        return None
    return data if isinstance(data, dict) else None


def _includes(data: dict[Any, Any] | None) -> list[Any] | None:
    """None unless each is a plain name."""
    given = None if data is None else data.get("include", [])
    if not isinstance(given, list):
        return None
    words = [word for it in given for word in ([*it, *it.values()] if isinstance(it, dict) else [it])]
    return given if all(isinstance(word, str) for word in words) else None


def _read_data(text: str, found: Outline) -> None:
    data = _load(text)
    includes = _includes(data)
    found.includes, found.may_include_anything = includes or [], includes is None
    found.has_state = any(key not in KEYWORDS and not str(key).startswith("__") for key in data or ())
    found.may_exclude = data is None or "exclude" in data


def _read_template(template: "_Template", found: Outline) -> None:
    text = _COMMENT.sub("", template.every_branch)
    found.has_state = bool(_STATE_ID.search(template.unconditional))
    is_free = bool(_FREE_TEXT.search(text))
    found.may_exclude = is_free or bool(re.search(r"(?<!- )\bexclude\W?\s*:", text))
    found.may_include_anything = is_free or bool(re.search(r"\binclude\W?\s*:", _INCLUDE_BLOCK.sub("", text)))
    for block in _INCLUDE_BLOCK.findall(text):
        includes = None if UNKNOWN in block else _includes(_load(block))
        found.may_include += includes or []
        found.may_include_anything |= includes is None


class _Template:
    """Walks Jinja's syntax tree for the text that it can give, and notes the files that it reads."""

    def __init__(self, path: str, text: str, found: Outline) -> None:
        self.every_branch = self.unconditional = ""
        self._found = found
        self._folder = folder = posixpath.dirname(path)
        self._values: dict[str, Any] = {"tpldir": folder or ".", "tpldot": folder.replace("/", ".")}
        if path.endswith(".sls"):
            self._values |= {"slspath": folder, "slsdotpath": folder.replace("/", ".")}
        # Lines are judged as the author laid them out.
        self._visit(_environment.parse(_TRIMMING.sub("", text)), always=True, printed=True)

    def _print(self, text: str, always: bool) -> None:
        # A tag within a line may join its pieces in other ways than this one.
        splits_line = self.every_branch.rpartition("\n")[2].strip() and text.partition("\n")[0].strip()
        self.every_branch += UNKNOWN + text if splits_line else text
        self.unconditional += text if always else UNKNOWN

    def _visit(self, node: Any, always: bool, printed: bool) -> None:
        if isinstance(node, nodes.Import | nodes.FromImport | nodes.Include | nodes.Extends):
            names = node.template.items if isinstance(node.template, nodes.List) else [node.template]
            for name in names:
                self._use(self._value(name), always and len(names) == 1)
        elif isinstance(node, nodes.Call):
            self._call(node, always)
        elif isinstance(node, nodes.Output) and printed:
            for part in node.nodes:
                self._print(part.data if isinstance(part, nodes.TemplateData) else UNKNOWN, always)
        if isinstance(node, nodes.Include | nodes.Extends | nodes.CallBlock | nodes.FilterBlock) and printed:
            self._print(f"\n{UNKNOWN}\n", always)
            printed = False
        elif isinstance(node, nodes.Macro | nodes.AssignBlock):
            printed = False
        branches = nodes.If | nodes.For | nodes.Macro | nodes.CallBlock | nodes.CondExpr | nodes.Block
        for child in node.iter_child_nodes():
            self._visit(child, always and not isinstance(node, branches), printed)
        if isinstance(node, nodes.Name) and node.ctx != "load":
            self._values.pop(node.name, None)
        elif isinstance(node, nodes.Assign) and isinstance(node.target, nodes.Name) and always:
            self._values[node.target.name] = self._value(node.node)

    def _call(self, call: Any, always: bool) -> None:
        match call.node:
            case nodes.Getitem(node=nodes.Name(name="salt"), arg=nodes.Const(value=str(name))):
                function = name
            case nodes.Getattr(node=nodes.Getattr(node=nodes.Name(name="salt"), attr=module), attr=name):
                function = f"{module}.{name}"
            case _:
                return
        if function == "defaults.get":
            self._found.may_use.append("*defaults.*")
        elif _READS_A_FILE.fullmatch(function):
            given = call.args[:1] + [named.value for named in call.kwargs if named.key == "path"]
            for argument in given:
                self._use(self._value(argument), always)

    def _use(self, name: Any, always: bool) -> None:
        path = name.removeprefix("salt://").partition("?")[0] if isinstance(name, str) else UNKNOWN
        if path.startswith(("./", "../")):
            path = posixpath.join(self._folder, path)
        path = posixpath.normpath(path).lstrip("/")
        if always and UNKNOWN not in path:
            self._found.uses.append(path)
        else:
            self._found.may_use.append(glob.escape(path).replace(UNKNOWN, "*"))

    def _value(self, node: Any) -> Any:
        """Enough of Jinja for the ways in which formulas build a path, as from `tpldir.split('/')[0]`."""
        match node:
            case nodes.Const(value=value):
                return value
            case nodes.Name(name=name):
                return self._values.get(name, UNKNOWN)
            case nodes.Concat(nodes=parts):
                return "".join(str(self._value(part)) for part in parts)
            case nodes.Add(left=left, right=right):
                texts = [self._value(left), self._value(right)]
                return "".join(text if isinstance(text, str) else UNKNOWN for text in texts)
            case nodes.Call(node=nodes.Getattr(node=whole, attr="split"), args=[nodes.Const(value=str(at))]):
                text = self._value(whole)
                return text.split(at) if at and isinstance(text, str) and UNKNOWN not in text else UNKNOWN
            case nodes.Getitem(node=whole, arg=nodes.Const(value=int(index))):
                parts = self._value(whole)
                return parts[index] if isinstance(parts, list) and index < len(parts) else UNKNOWN
        return UNKNOWN
