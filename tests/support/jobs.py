"""Short ways to ask a master about its objects."""

import json

from saltext.halosphere.demo.lab import wait_until


def host(number, domain="lab.test"):
    return f"esx{number:04}.{domain}"


def values(master, tgt, fun, *arg, tgt_type="glob", **kwarg):
    """What each target returned, by id."""
    returns = master.cmd(tgt, fun, arg, kwarg, tgt_type)
    return {id_: entry["ret"] for id_, entry in returns.items()}


def value(master, id_, fun, *arg, **kwarg):
    return values(master, id_, fun, *arg, **kwarg)[id_]


def printed(done):
    """The JSON that a command printed."""
    assert done.stdout.strip(), done.stderr
    return json.loads(done.stdout)


def status(master):
    return printed(master.halosphere("status", "--json"))


def accepted(master):
    """The ids that have an accepted key."""
    return {path.name for path in (master.root / "pki" / "minions").glob("[!.]*")}


def wait_logged(master, text):
    """The first line of the master's log that holds `text`."""
    lines = wait_until(lambda: [line for line in master.log().splitlines() if text in line], what=text)
    return lines[0]
