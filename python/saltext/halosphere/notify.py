"""Words an event for people, and posts it to a webhook."""

import html
import json
import urllib.request
from http.client import HTTPException
from pathlib import Path
from typing import Any

from salt.exceptions import SaltRunnerError

LISTED = 5
TIMEOUT = 10


def summary(event: dict[str, Any]) -> str:
    """One line. Names and values are written as JSON, so none can break it."""
    data = event["data"]
    details = [_difference(entry) for entry in data.get("differences", ())]
    details += [_state(entry) for entry in data.get("states", ())]
    details += [
        f"{_json(change['path'])} is now {_json(change['new'])}" for change in data.get("changes", ())
    ]
    details += [_json(data[key]) for key in ("reason", "detail") if data.get(key)]
    if "ids" in data:
        details.append(f"{data['count']} objects drifted")
    if len(details) > LISTED:
        details[LISTED:] = ["and more"]
    subject = data.get("id") or data.get("vcenter") or "halosphere"
    return "; ".join([f"{subject}: {event['tag'].rpartition('/')[2]}", *details])


def _json(value: Any) -> str:
    return json.dumps(value)[:200]


def _difference(entry: dict[str, Any]) -> str:
    odd = ", ".join(f"{_json(value)} on {host}" for host, value in list(entry["odd"].items())[:LISTED])
    rest = "a tie" if entry["tie"] else f"most have {_json(entry['majority'])}"
    return f"{_json(entry['setting'])} is {odd} ({rest})"


def _state(entry: dict[str, Any]) -> str:
    if "expected" not in entry:
        return _json(entry["state_id"])
    return f"{_json(entry['state_id'])} is {_json(entry['actual'])}, not {_json(entry['expected'])}"


def post(event: dict[str, Any], url_file: Path) -> int:
    """Returns the HTTP status. No message quotes the URL."""
    try:
        url = url_file.read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        raise SaltRunnerError(
            f"Cannot read {url_file} ({type(error).__name__}). Put the webhook's URL there."
        ) from None
    if not url.lower().startswith(("https://", "http://")):
        raise SaltRunnerError(f"{url_file} must hold one http or https URL, and nothing else.")
    # Chat services read `text` as markup, in which <!channel> would wake everyone.
    body = json.dumps({"text": html.escape(summary(event), quote=False), **event}).encode()
    try:
        request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
        with urllib.request.urlopen(request, timeout=TIMEOUT) as reply:
            return int(reply.status)
    except (OSError, ValueError, HTTPException) as error:
        cause = getattr(error, "reason", type(error).__name__)
        raise SaltRunnerError(f"The webhook in {url_file} did not take the event: {cause}.") from None
