"""A site as the release left it: its states, its store, and a recording of its vCenter."""

import contextlib
import shutil
import sqlite3
from pathlib import Path

from saltext.halosphere.demo.lab import Master, free_ports, wait_until
from support.baseline import KINDS, Lab, esx
from support.jobs import printed
from support.vsphere import Simulator

HERE = Path(__file__).parent
STORE = "pki/halosphere/halosphere.db"
OPTION, WANTED = "Security.AccountLockFailures", 5
#: It was mended once, has a set grain, and now has a mend that is held.
HELD = esx(1)
#: It has a state that never held, which nothing may mend unasked.
NEVER_HELD = esx(2)
WAIVED = esx(3)
MINION = "web1"


def new_master(vc, blank_options=(), blank_vcenter_options=()):
    """With the shipped reactor on. The blank options are given with no value."""
    engine = dict.fromkeys(blank_options) | {
        "vcenters": {"vc1": dict.fromkeys(blank_vcenter_options) | vc.config()},
        "kinds": KINDS,
        "retention": "36500d",
        "backfill": False,
        "mend_interval": 1,
        "metrics": free_ports(1)[0],
    }
    rule = HERE.parents[1] / "reactors" / "remediate.sls"
    return Master(engine, {"reactor": [{"vsphere/*/*/drift": [str(rule)]}]})


@contextlib.contextmanager
def start(binary, *blank_options):
    with Simulator(binary, "--load", HERE / "estate") as vc:
        master = new_master(vc, *blank_options)
        for folder in ("states", "pillar"):
            shutil.copytree(HERE / folder, master.root / folder, dirs_exist_ok=True)
        master.write(f"pki/minions/{MINION}", "a minion's key")
        (master.root / STORE).parent.mkdir(mode=0o700)
        shutil.copy(HERE / "halosphere.db", master.root / STORE)
        with master:
            master.wait_ready()
            yield Lab(master, vc, master.events())


def sql(lab, statement, *values):
    with contextlib.closing(sqlite3.connect(lab.master.root / STORE, timeout=60)) as db:
        return db.execute(statement, values).fetchall()


def ask(lab, *command):
    return printed(lab.master.halosphere(*command, "--json"))


def resume(lab):
    assert ask(lab, "resume")["paused"] is False


def journal(lab):
    return lab.master.halosphere("journal", "--json").stdout.splitlines()


def wait_mending(lab, **wanted):
    wait_until(
        lambda: wanted.items() <= ask(lab, "status")["mending"].items(), what=f"mending to be {wanted}"
    )
