"""The other daemons on a master's machine, and a check that any master must pass."""

import contextlib
import json
import shutil

from saltext.halosphere.demo.lab import LOOPBACK, Minion, wait_until
from saltext.halosphere.demo.processes import Daemon
from support.baseline import by_id, esx
from support.jobs import printed, values

OPTION = "Security.AccountLockFailures"


def write_lockout(master):
    master.write_state("top.sls", "base: {'G@os:ESXi': [lockout]}")
    state = "{vmware_esxi.advanced_config_present: [value: {{ pillar.failures }}]}"
    master.write_state("lockout.sls", f"{OPTION}: {state}")
    master.write_pillar("top.sls", "base: {'*': [site]}")
    master.write_pillar("site.sls", "failures: 5")


def check_the_main_job(master, vc, **options):
    """A ping, a drift, its mending and both jobs in the job cache, for a master that has `write_lockout`."""
    host = esx(1)
    assert values(master, "G@os:ESXi and I@failures:5", "test.ping", tgt_type="compound") == {
        host: True,
        esx(2): True,
    }
    with master.events() as events:
        vc.set_option(host, OPTION, 1)
        drift = events.wait(f"vsphere/esxi/{host}/drift").data
        run = master.cmd(host, "state.apply", **options)[host]
        events.wait(f"vsphere/esxi/{host}/compliant")
    assert vc.get_option(host, OPTION) == 5
    for jid, result in ((drift["jid"], None), (run["jid"], True)):
        wait_until(lambda jid=jid: master.client.get_cache_returns(jid), what="the job cache")
        kept = printed(master.run("jobs.lookup_jid", jid, "--out=json"))
        assert host in kept.get("data", kept), kept
        assert by_id(kept.get("data", kept)[host])[OPTION]["result"] is result
    return run["jid"]


@contextlib.contextmanager
def beside(master, name, started):
    """Runs `name` until the block ends, which begins when `started()` is true."""
    daemon = Daemon([master.program(name), "-c", str(master.config_dir)], master.root / f"{name}.console")
    try:
        wait_until(lambda: daemon.check_alive() or started(), what=f"{name} to start")
        yield daemon
    finally:
        daemon.stop()


def put_below(top, lower, minion_options):
    """Writes the config of a syndic, with the minion file that gives it its id and key."""
    minion = Minion(top, lower.config["id"])
    shutil.move(minion.root, lower.root / "minion")
    options = json.loads(json.dumps(minion.config).replace(str(minion.root), str(lower.root / "minion")))
    # A syndic takes `root_dir` from this file, and puts it before any path that is not under it.
    options["root_dir"] = str(lower.root)
    lower.write(lower.config_dir / "minion", json.dumps(options | minion_options))
    lower.config |= {
        "syndic_master": LOOPBACK,
        "syndic_master_port": top.config["ret_port"],
        "syndic_log_file": str(lower.root / "syndic-log"),
        "syndic_pidfile": str(lower.root / "syndic-pid"),
        "syndic_event_forward_timeout": 0.1,
    }
