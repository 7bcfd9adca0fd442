"""Find minions and vSphere objects by the states that they have, from Halosphere's index."""

import logging
from typing import Any

from salt.exceptions import SaltInvocationError, SaltRunnerError

from saltext.halosphere import control, fleet

__opts__: dict[str, Any] = {}  # Salt's loader fills it in.

log = logging.getLogger(__name__)


def find(query: str, source: str = "highstate", strict: bool = False, details: bool = False) -> Any:
    """List the ids that match a compound target, with SLS@, ID@, STATE@, NAME@, DRIFT@ and SETTING@ too.

    source
        ``highstate``, ``manual`` (applied by hand, outside the top file) or ``all``.

    strict
        Fail if the answer may be incomplete. Otherwise the reasons are logged.

    details
        Return ``ids``, ``unvouched``, ``unplaced`` and ``notes`` in place of a plain list.

    CLI Example:

    .. code-block:: bash

        salt-run lowstate.find 'SLS@apache and G@os:Debian'
    """
    return _answer(strict, details, query=str(query), source=source)


def files(
    paths: str | list[str],
    root: str | None = None,
    source: str = "highstate",
    strict: bool = False,
    details: bool = False,
    pillar_root: str | None = None,
) -> Any:
    """List the ids that these files reach.

    ``root`` and ``pillar_root`` are the folders in the paths where the state and pillar trees start.
    The other arguments are those of ``lowstate.find``.

    CLI Example:

    .. code-block:: bash

        salt-run lowstate.files salt/apache/init.sls,salt/ntp.sls root=salt
    """
    roots = {"root": root and str(root), "pillar_root": pillar_root and str(pillar_root)}
    return _answer(strict, details, files=_texts(paths), source=source, **roots)


def show(id: str) -> Any:
    """Show the SLS, ids, functions and names that a minion has.

    CLI Example:

    .. code-block:: bash

        salt-run lowstate.show web1
    """
    return control.ask(__opts__, "index_show", id=str(id))


def counts(field: str = "sls", source: str = "highstate") -> Any:
    """Count the minions that have each ``sls``, ``id``, ``state`` or ``name``.

    CLI Example:

    .. code-block:: bash

        salt-run lowstate.counts state
    """
    return control.ask(__opts__, "index_counts", field=str(field).lower(), source=source)


def status(minions: bool = False) -> Any:
    """Show the coverage and age of the index, and with ``minions=True`` those of each minion.

    CLI Example:

    .. code-block:: bash

        salt-run lowstate.status minions=True
    """
    return control.ask(__opts__, "index", minions=_flag("minions", minions))


def refresh(ids: str | list[str] | None = None, all: bool = False) -> Any:
    """Queue these minions to be read again: by default the stale and the missing.

    It returns at once. ``refreshing`` in ``lowstate.status`` counts those that are left.

    CLI Example:

    .. code-block:: bash

        salt-run lowstate.refresh web1,web2
    """
    which = {} if ids is None else {"ids": _texts(ids)}
    return control.ask(__opts__, "index_refresh", all=_flag("all", all), **which)


def _answer(strict: object, details: object, **question: Any) -> Any:
    strict, details = _flag("strict", strict), _flag("details", details)
    answer = fleet.ask(__opts__, "find", **question)
    by_reason: dict[str, list[str]] = {}
    for id, reason in answer["unvouched"].items():
        by_reason.setdefault(reason, []).append(id)
    doubts = [f"cannot vouch for {', '.join(ids)}: {reason}" for reason, ids in by_reason.items()]
    doubts += [f"cannot tell whom {path} reaches" for path in answer["unplaced"]]
    if strict and doubts:
        raise SaltRunnerError("The answer may be incomplete: " + "; ".join(doubts))
    for line in answer["notes"] + doubts:
        log.warning("lowstate: %s", line)
    return answer if details else answer["ids"]


def _texts(value: object) -> list[str]:
    parts = value if isinstance(value, list | tuple) else str(value).replace("\n", ",").split(",")
    return [text for part in parts if (text := str(part).strip())]


def _flag(name: str, value: object) -> bool:
    """salt-api hands on a form's `false` as text."""
    word = str(value).lower()
    if word not in ("true", "yes", "1", "false", "no", "0", "none"):
        raise SaltInvocationError(f"`{name}` must be True or False, not {value!r}")
    return word in ("true", "yes", "1")
