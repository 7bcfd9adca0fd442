"""Ask the Halosphere engine. Each function returns the JSON of the command of the same name."""

import json
import logging
import subprocess
import sys
from pathlib import Path
from typing import Any

from salt.exceptions import SaltRunnerError

from saltext.halosphere import binary, fleet, notify, reports
from saltext.halosphere.control import ask

__opts__: dict[str, Any] = {}  # Salt's loader fills it in.
__user__ = "UNKNOWN"  # Salt sets it before each call.

IDLE = "Nothing was done: the engine is active on another master."


def _is_idle() -> bool:
    """A master cluster copies each event to every peer, whose rule must neither act again nor fail."""
    return not ask(__opts__, "status")["active"]


def _user() -> str | None:
    """Who called the runner."""
    return None if __user__ == "UNKNOWN" else __user__


def _text(value: object) -> str | None:
    """Salt's command line reads an argument as YAML, so a ticket can arrive as a number."""
    return None if value is None else str(value)


def status() -> Any:
    """Show the engine's health.

    CLI Example:

    .. code-block:: bash

        salt-run halosphere.status
    """
    return fleet.ask(__opts__, "status")


def doctor(deep: bool = False) -> Any:
    """Check the set-up, and say how to mend it. `problems` counts what is wrong.

    With `deep`, also read every kind of setting on one object of each kind and version.

    CLI Example:

    .. code-block:: bash

        salt-run halosphere.doctor
    """
    folder = str(Path(__opts__["conf_file"]).parent)
    command = [str(binary.find()), "-c", folder, "doctor", "--json", "--python", sys.executable]
    command += ["--deep"] if deep else []
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1):
        raise SaltRunnerError(done.stderr.strip())
    return json.loads(done.stdout)


def inventory() -> Any:
    """List the vSphere objects, each with its parent and its compliance.

    CLI Example:

    .. code-block:: bash

        salt-run halosphere.inventory
    """
    return ask(__opts__, "inventory")


def query(*columns: object, target: object = None, strict: bool = False, details: bool = False) -> Any:
    """Give one row for each object. A column is a setting's path or ``grains.NAME``, and may be a glob.

    target
        A compound target, as for ``lowstate.find``. By default, the kinds of object that have the columns.

    strict
        Fail if a value is not known, or an object may be missing. Otherwise the reasons are logged.

    details
        Return ``columns``, ``rows``, ``unvouched`` and ``problems`` in place of the rows alone.

    CLI Example:

    .. code-block:: bash

        salt-run halosphere.query services.TSM-SSH.running grains.osbuild target='G@os:ESXi'
    """
    texts = [str(text) for given in columns for text in (given if isinstance(given, list) else [given])]
    table = fleet.ask(__opts__, "query", columns=texts, target=_text(target))
    doubts = list(table["problems"])
    if unvouched := table["unvouched"]:
        id_, reason = next(iter(unvouched.items()))
        doubts.append(f"cannot vouch for {len(unvouched)} of the objects, such as {id_}: {reason}")
    if doubts and strict:
        raise SaltRunnerError(f"The answer may be incomplete: {'; '.join(doubts)}")
    for doubt in doubts:
        logging.getLogger(__name__).warning("halosphere.query: %s", doubt)
    return table if details else table["rows"]


def diff(a: str, b: str, all: bool = False) -> Any:
    """Compare the settings of two objects of one kind. With `all`, their names, addresses and paths too.

    CLI Example:

    .. code-block:: bash

        salt-run halosphere.diff esx0001.lab.test esx0002.lab.test
    """
    return ask(__opts__, "diff", a=str(a), b=str(b), all=all)


def capture(id: str, all: bool = False) -> Any:
    """Write the SLS that describes an object. With `all`, options at their defaults too.

    CLI Example:

    .. code-block:: bash

        salt-run halosphere.capture esx0001.lab.test
    """
    return ask(__opts__, "capture", id=str(id), all=all)


def event(event_id: str) -> Any:
    """Give the engine's own copy of an event, or fail if it sent none with this id.

    CLI Example:

    .. code-block:: bash

        salt-run halosphere.event EVENT_ID
    """
    return ask(__opts__, "event", event_id=str(event_id))


def mend(event_id: str, **kwargs: Any) -> Any:
    """Run `drift.remediate` for the object of a drift event, even one that is no target.

    CLI Example:

    .. code-block:: bash

        salt-run halosphere.mend EVENT_ID
    """
    if _is_idle():
        return IDLE
    return ask(__opts__, "mend", event_id=str(event_id), user=kwargs.get("__pub_user"))


def alert(event_id: str) -> str:
    """Write an event to the log as a warning, in one line, and return that line.

    CLI Example:

    .. code-block:: bash

        salt-run halosphere.alert EVENT_ID
    """
    if _is_idle():
        return IDLE
    line = notify.summary(event(event_id))
    logging.getLogger(__name__).warning("%s", line)
    return line


def webhook(event_id: str, url_file: str) -> int | str:
    """Post an event as JSON to the URL in a file, whose path starts at the master's config folder.

    CLI Example:

    .. code-block:: bash

        salt-run halosphere.webhook EVENT_ID halosphere-webhook.url
    """
    if _is_idle():
        return IDLE
    return notify.post(event(event_id), Path(__opts__["conf_file"]).parent / url_file)


def report(
    as_of: object = None,
    since: object = None,
    id: object = None,
    status: object = None,
    severity: object = None,
    control: object = None,
    format: object = None,
    by: object = None,
    out: object = None,
) -> Any:
    """Give the compliance of every object and state, now or at a time in the past.

    With `format`, give that text of `halosphere report`; with `out` too, write checklists into that folder.

    CLI Example:

    .. code-block:: bash

        salt-run halosphere.report as_of=2026-03-31
        salt-run halosphere.report status=drifted severity=high since=7d
        salt-run halosphere.report format=ckl id=esx0001.lab.test
    """
    filters = {"id": id, "status": status, "severity": severity, "control": control}
    output = {"format": format, "by": by, "out": out}
    return reports.ask(__opts__, {"as_of": as_of, "since": since} | filters, output)


def journal(since: object = None, id: object = None, cursor: int | None = None, limit: int = 1000) -> Any:
    """Give one page of the journal of changes, with the cursor of the next.

    CLI Example:

    .. code-block:: bash

        salt-run halosphere.journal since=2h
    """
    return ask(__opts__, "journal", since=since and str(since), id=id and str(id), after=cursor, limit=limit)


def plan(
    states: object = None,
    pillar: object = None,
    git: object = None,
    saltenv: object = None,
    pillarenv: object = None,
) -> Any:
    """Show what would change if these folders, or this git ref, were the master's.

    Candidate pillar runs code on the master.

    CLI Example:

    .. code-block:: bash

        salt-run halosphere.plan git=feature/ntp
    """
    given = {"states": states, "pillar": pillar, "git": git, "saltenv": saltenv, "pillarenv": pillarenv}
    return ask(__opts__, "plan", **{key: str(value) for key, value in given.items() if value is not None})


def pause(reason: object = None, id: object = None, duration: object = None) -> Any:
    """Stop automatic mending: with `id` only on the objects that match, and with `duration` for a while.

    CLI Example:

    .. code-block:: bash

        salt-run halosphere.pause 'change freeze'
        salt-run halosphere.pause 'new firmware' id='esx00*' duration=2h
    """
    length = {"for": _text(duration)}
    return ask(__opts__, "pause", reason=_text(reason), id=_text(id), user=_user(), **length)


def resume(id: object = None) -> Any:
    """Lift every pause and close the breaker; or lift only the pauses of the objects that `id` matches.

    CLI Example:

    .. code-block:: bash

        salt-run halosphere.resume
    """
    return ask(__opts__, "resume", id=_text(id), user=_user())


def held() -> Any:
    """List the mends that are held, and why.

    CLI Example:

    .. code-block:: bash

        salt-run halosphere.held
    """
    return ask(__opts__, "held")


def waive(id: object, control: object, duration: object, reason: object, ticket: object = None) -> Any:
    """Let the states that `control` names stay drifted for a while, on the objects that `id` matches.

    CLI Example:

    .. code-block:: bash

        salt-run halosphere.waive esx0001.lab.test ESXI-80-000193 2h 'storage move' ticket=CHG-17
    """
    terms = {"for": _text(duration), "reason": _text(reason), "ticket": _text(ticket), "user": _user()}
    return ask(__opts__, "waive", id=_text(id), control=_text(control), **terms)


def unwaive(id: object, control: object) -> Any:
    """End a waiver that is kept in the store.

    CLI Example:

    .. code-block:: bash

        salt-run halosphere.unwaive esx0001.lab.test ESXI-80-000193
    """
    return ask(__opts__, "unwaive", id=_text(id), control=_text(control), user=_user())


def waivers() -> Any:
    """List every waiver, from pillar or the store, and what it matches.

    CLI Example:

    .. code-block:: bash

        salt-run halosphere.waivers
    """
    return ask(__opts__, "waivers")
