"""The main job, on a real master with a real minion beside the hosts. vCenter is simulated."""

import json
import re
import subprocess
from contextlib import closing

import pytest
import salt.runner

from saltext.halosphere.demo.lab import Master, Minion, wait_until
from saltext.halosphere.demo.processes import program
from support.jobs import host, printed, value, values
from support.vsphere import Simulator

pytestmark = pytest.mark.every_salt

HOSTS = [host(1), host(2), host(3)]
OPTION = "Security.AccountLockFailures"
STATES = {
    "top.sls": f"base: {{'{host(2)}': [lockout], '{host(3)}': [lockout]}}",
    "lockout.sls": f"""
        lockout:
          vmware_esxi.advanced_config_present:
            - name: {OPTION}
            - value: {{{{ pillar['failures'] }}}}
    """,
    "passes.sls": """
        first: test.succeed_with_changes
        second:
          test.succeed_without_changes:
            - require: [test: first]
    """,
    "fails.sls": """
        first: test.fail_without_changes
        second:
          test.nop:
            - require: [test: first]
    """,
    "broken.sls": "{{ no_such_variable }}",
}
PILLAR = {
    "top.sls": "base: {'*': [all]}",
    "all.sls": f"""
        failures: {{{{ 7 if grains['id'] == '{host(2)}' else 5 }}}}
        site: {{token: hunter2, ports: [0, 443], none: '', flag: true}}
    """,
}
RULE = """\
    mend the host:
      local.state.apply:
        - tgt: {{ data['id'] }}
"""


@pytest.fixture(scope="module")
def vc(binary):
    with Simulator(binary, "--hosts", 3) as vc:
        yield vc


@pytest.fixture(scope="module")
def master(vc):
    with closing(Master({"vcenters": {"vc1": vc.config()}}, {"loop_interval": 1})) as master:
        for name, text in STATES.items():
            master.write_state(name, text)
        for name, text in PILLAR.items():
            master.write_pillar(name, text)
        # Only the third host is mended, so that the second stays as a test leaves it.
        master.config["reactor"] = [{"vsphere/esxi/esx0003*/drift": [str(master.write("mend.sls", RULE))]}]
        master.start()
        with Minion(master, "web1") as master.minion:
            master.wait_ready()
            yield master


def stored(master, jid):
    """A job and its returns, once the job cache has both."""
    runner = salt.runner.RunnerClient(master.opts())

    def job():
        found = runner.functions["jobs.list_job"](jid)
        return found if found.get("Result") else None

    return wait_until(job, what=f"job {jid} in the job cache")


def test_every_host_answers_a_ping_on_a_line_of_its_own(master):
    done = master.salt("-C", "G@os:esxi", "test.ping", "--out=txt")
    assert (sorted(done.stdout.splitlines()), done.returncode) == ([f"{id_}: True" for id_ in HOSTS], 0)


def test_a_host_has_its_own_top_file_match_pillar_and_changes(master, vc):
    (dry,) = value(master, host(2), "state.apply", test=True).values()
    assert (dry["result"], vc.get_option(host(2), OPTION)) == (None, 5)

    done = master.salt(host(2), "state.apply", "--no-color")
    assert done.returncode == 0
    assert f"Summary for {host(2)}" in done.stdout and "Succeeded: 1 (changed=1)" in done.stdout
    assert [vc.get_option(id_, OPTION) for id_ in HOSTS] == [5, 7, 5]

    (again,) = value(master, host(2), "state.highstate").values()
    assert (again["result"], again["changes"]) == (True, {})
    low = values(master, "esx*", "state.show_lowstate")
    assert [[chunk["value"] for chunk in low[id_]] for id_ in HOSTS] == [[], [7], [5]]


def test_state_event_shows_drift_and_the_job_cache_holds_its_job(master, vc):
    value(master, host(2), "state.apply")
    command = [program("salt-run"), "-c", str(master.config_dir), "state.event", "vsphere/esxi/*/drift"]
    output = master.root / "state-event"
    with (
        master.events() as events,
        output.open("w") as file,
        subprocess.Popen(command, stdout=file) as listener,
    ):
        try:
            # The runner does not say when it is listening.
            wait_until(lambda: events.fire("vsphere/esxi/probe/drift", {}) or output.read_text())
            vc.set_option(host(2), OPTION, 9)
            line = wait_until(lambda: re.search(f"vsphere/esxi/{host(2)}/drift\t(.*)\n", output.read_text()))
        finally:
            listener.kill()
        drift = json.loads(line[1])
        on_bus = events.wait(f"salt/job/{drift['jid']}/ret/{host(2)}").data

    where = {"id": host(2), "kind": "esxi", "name": host(2), "vcenter": "vc1", "datacenter": "dc1"}
    assert drift.items() >= {**where, "cluster": "cluster02", "cause": "change"}.items()
    (state,) = drift["states"]
    label = {"state_id": "lockout", "sls": "lockout", "fun": "vmware_esxi.advanced_config_present"}
    assert state.items() >= {**label, "name": OPTION, "expected": 7, "actual": 9, "cause": "change"}.items()

    job = stored(master, drift["jid"])
    assert (job["Function"], job["Target"]) == ("state.apply", host(2))
    assert job["Result"][host(2)]["return"] == on_bus["return"]
    ((tag, synthetic),) = on_bus["return"].items()
    real = value(master, host(2), "state.apply", test=True)[tag]
    assert (synthetic["result"], synthetic["changes"]) == (None, real["changes"])


def test_a_three_line_rule_mends_drift_and_compliant_follows(master, vc):
    with master.events() as events:
        vc.set_option(host(3), OPTION, 0)
        compliant = events.wait(f"vsphere/esxi/{host(3)}/compliant").data
        assert vc.get_option(host(3), OPTION) == 5
        tags = [event.tag.rpartition("/")[2] for event in events.seen(f"vsphere/esxi/{host(3)}/*")]
        assert [tag for tag in tags if tag != "changed"] == ["drift", "compliant"]
    (state,) = stored(master, compliant["jid"])["Result"][host(3)]["return"].values()
    assert (state["result"], state["changes"]) == (True, {})


@pytest.mark.parametrize("sls", ["passes", "fails"])
def test_the_cli_prints_and_exits_as_for_a_minion(master, sls):
    def run(id_):
        done = master.salt(id_, "state.apply", sls, "--no-color")
        text = re.sub(r"(Started|Duration|run time): .*", "", done.stdout.replace(id_, "ID"))
        return text, done.returncode

    ours = run(host(1))
    assert ours == run("web1")
    assert "Summary for ID" in ours[0] and (ours[1] == 0) == (sls == "passes")


@pytest.mark.parametrize(
    "call",
    [
        ["state.apply", "broken"],
        ["state.apply", "missing"],
        ["state.sls", "passes", "test=True"],
        ["state.apply"],
        ["test.echo", "a b"],
        ["grains.get", "nope", "fallback"],
        ["grains.item", "nope"],
        ["pillar.items"],
        ["pillar.item", "site", "nope"],
        ["pillar.get", "site:token"],
        ["pillar.get", "nope", "fallback"],
        ["config.get", "site:token"],
        ["saltutil.find_job", "20200101000000000000"],
        ["test.version"],
    ],
    ids=" ".join,
)
def test_a_return_and_its_code_equal_a_minions(master, call):
    def comparable(entry):
        ret = entry["ret"]
        if isinstance(ret, list):
            ret = [line.splitlines()[0].partition("; line")[0] for line in ret]
        elif call[0].startswith("state."):
            ret = {tag: (state["result"], state["comment"], state["changes"]) for tag, state in ret.items()}
        return ret, entry["retcode"]

    returns = master.cmd([host(1), "web1"], call[0], call[1:], tgt_type="list")
    assert comparable(returns[host(1)]) == comparable(returns["web1"])


def test_a_batch_reaches_each_host_once(master):
    done = master.salt("-b", "2", "esx*", "test.ping", "--out=txt")
    assert sorted(re.findall(r"^(\S+): True$", done.stdout, re.MULTILINE)) == HOSTS


def test_a_job_event_from_a_minion_starts_nothing(master, vc):
    jid = "20300101000000000001"
    job = {"jid": jid, "tgt": host(1), "tgt_type": "glob", "minions": [host(1)], "user": "root"}
    job |= {"fun": "vmware_esxi.set_advanced_config", "arg": [OPTION, 1]}
    with master.events() as events:
        value(master, "web1", "event.fire_master", job, f"salt/job/{jid}/new")
        events.wait(f"salt/job/{jid}/new")
        events.fire(f"salt/job/{jid}/new", job)
        events.wait(f"salt/job/{jid}/new")
        # It would have been ahead of this run in the host's queue.
        value(master, host(1), "state.apply", "passes")
        events.sync()
        assert not events.seen(f"salt/job/{jid}/ret/*")
    assert vc.get_option(host(1), OPTION) == 5


def test_jobs_arrive_after_the_master_rotates_its_key(master):
    with master.events() as events:
        master.key("--yes", "--delete", "web1")
        events.wait("key", lambda data: data.get("rotate_aes_key"))
    assert printed(master.salt("esx*", "test.ping", "--static", "--out=json")) == dict.fromkeys(HOSTS, True)
