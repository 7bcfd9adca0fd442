"""The errors that the compiler raises itself, and how others' are worded so that they hold no secret.

Salt, Jinja and YAML quote the text that they failed on, which may be a password. Returns, events, reports,
plans and the log get the kind of fault and its place. Only an error of an unknown kind is logged as it is.
"""

import json
import logging
import re
from collections.abc import Iterable, Iterator, Mapping

import yaml
from salt.exceptions import SaltRenderError

log = logging.getLogger(__name__)

SEE_LOG = "the master's log has the details"
HIDDEN = "***"
# Shorter values are hardly secrets, and are often words of the message itself.
_SHORTEST_SECRET = 4
# The libraries' own phrases end where the document's text begins. The parser quotes single marks alone.
_PHRASE = re.compile(r"""found unacceptable key|(?:'[^\w\s']'|'<[a-z ]+>'|[^'"])*""")


class CompilerError(Exception):
    """Its text names the cause and the remedy, and is shown to the user as it is."""


class RenderError(SaltRenderError):  # type: ignore[misc]
    """A render error that is fit to be shown."""


def withheld(error: BaseException, where: str) -> str:
    """Logs an error whose text may hold anything, and gives its kind alone."""
    log.error("%s failed: %s: %s", where, type(error).__name__, error)
    log.debug("It was raised here", exc_info=error)
    return f"{type(error).__name__} ({SEE_LOG})"


def parse_error(error: Exception, where: str) -> RenderError:
    """What is wrong with a YAML or JSON document, and on which line, without any of its text."""
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, (yaml.MarkedYAMLError, json.JSONDecodeError)):
        cause = cause.__context__
    if cause is None:
        return RenderError(f"It cannot be parsed: {withheld(error, where)}")
    if isinstance(cause, json.JSONDecodeError):
        return RenderError(f"{cause.msg}; line {cause.lineno}")
    problem, mark = str(cause.problem), cause.problem_mark
    is_state_id = problem.startswith("found conflicting ID") and mark is not None and mark.column == 0
    if not is_state_id and (phrase := _PHRASE.match(problem)) and phrase[0] != problem:
        problem = f"{phrase[0].strip()} {HIDDEN}"
    return RenderError(f"{problem}; line {mark.line + 1}" if mark else problem)


def without_secrets(errors: Iterable[object], secrets: object, public: Iterable[str] = ()) -> list[str]:
    """Hides each value of `secrets` wherever an error repeats it, unless it is one of the `public` names."""
    texts = [str(error) for error in errors]
    values = {form for value in _values(secrets) for form in (value, repr(value)[1:-1])} - set(public)
    shown = []
    for text in texts:
        hidden = text
        for value in sorted((value for value in values if value in text), key=len, reverse=True):
            hidden = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", HIDDEN, hidden)
        shown.append(hidden)
    return shown


def _values(data: object) -> Iterator[str]:
    if isinstance(data, (Mapping, list, tuple)):
        for item in data.values() if isinstance(data, Mapping) else data:
            yield from _values(item)
    elif data is not None and not isinstance(data, bool):
        lines = (line.strip() for line in str(data).splitlines())
        yield from (line for line in lines if len(line) >= _SHORTEST_SECRET)
