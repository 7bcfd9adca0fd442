"""Salt's own tools, used on objects through a real master. vCenter is simulated."""

import json
import re
from contextlib import closing

import pytest
import salt.version

from saltext.halosphere.demo.lab import Master, wait_until
from support.jobs import host, printed, value, values
from support.vsphere import Simulator

HOSTS = [host(number) for number in (1, 2, 3, 4)]
OTHERS = ["cluster.vc1.cluster01", "cluster.vc1.cluster02", "datacenter.vc1.dc1", "vcenter.vc1"]
ONE = host(1)
OPTION = "Security.AccountLockFailures"
PILLAR = """
    role: {{ 'edge' if grains['id'] == 'esx0003.lab.test' else 'core' }}
    nested: {key: [a, b]}
"""
RETURNER = """
    def returner(load):
        with open({path!r}, "a") as file:
            file.write(load["id"] + " " + load["fun"] + "\\n")
"""


@pytest.fixture(scope="module")
def vc(binary):
    with Simulator(binary, "--hosts", 4) as vc:
        yield vc


@pytest.fixture(scope="module")
def master(vc):
    engine = {"vcenters": {"vc1": vc.config()}, "grains": {"esx0004*": {"rack": "r4", "os": "Linux"}}}
    config = {"nodegroups": {"odd": "G@vsphere:cluster:cluster01 and esx*"}, "site": {"ntp": "ntp.test"}}
    with closing(Master(engine, config | {"log_level_logfile": "debug"})) as master:
        master.write_pillar("top.sls", "base: {'*': [all]}")
        master.write_pillar("all.sls", PILLAR)
        master.write("returners/note.py", RETURNER.format(path=str(master.root / "returned")))
        master.config["returner_dirs"] = [str(master.root / "returners")]
        master.start()
        master.recording = master.events()
        master.wait_ready()
        yield master


def start(master, id_, fun, *arg):
    return master.client.cmd_async(id_, fun, list(arg))


def returned(master, jid, id_):
    return master.recording.wait(f"salt/job/{jid}/ret/{id_}").data


@pytest.mark.parametrize(
    ("kind", "target", "expected"),
    [
        ("glob", "*", HOSTS + OTHERS),
        ("glob", "esx000[12]*", HOSTS[:2]),
        ("pcre", r"esx0+[34]\.", HOSTS[2:]),
        ("list", [ONE, "vcenter.vc1"], [ONE, "vcenter.vc1"]),
        ("grain", "vsphere:kind:cluster", OTHERS[:2]),
        ("grain", "rack:r4", [host(4)]),
        ("grain_pcre", "os:ESX.", HOSTS),
        ("pillar", "role:edge", [host(3)]),
        ("pillar_pcre", "role:e.*", [host(3)]),
        ("ipcidr", "198.18.0.0/15", HOSTS),
        ("nodegroup", "odd", [ONE, host(3)]),
        ("compound", "G@os:ESXi and not ( I@role:edge or E@esx0001 )", [host(2), host(4)]),
        ("compound", "N@odd or L@vcenter.vc1", [ONE, host(3), "vcenter.vc1"]),
    ],
)
def test_each_target_type_picks_its_objects_and_no_others(master, kind, target, expected):
    returns = master.cmd(target, "test.ping", tgt_type=kind)
    assert {id_: entry["ret"] for id_, entry in returns.items()} == dict.fromkeys(expected, True)
    # The client stops listening once the ids that the master expects have answered.
    values(master, "*", "test.ping")
    master.recording.sync()
    answers = master.recording.seen(f"salt/job/{returns[expected[0]]['jid']}/ret/*")
    assert sorted(event.data["id"] for event in answers) == sorted(expected)


def test_an_async_job_is_found_by_its_jid(master):
    jid = re.search(r"\d{20}", master.salt("--async", "esx*", "test.echo", "later").stdout)[0]
    expected = dict.fromkeys(HOSTS, "later")
    wait_until(lambda: printed(master.run("jobs.lookup_jid", jid, "--out=json")) == expected)


def test_a_subset_is_that_many_of_the_target(master):
    done = master.salt("--subset", "2", "esx*", "test.ping", "--out=txt")
    ids = re.findall(r"^(\S+): True$", done.stdout, re.MULTILINE)
    assert len(set(ids)) == len(ids) == 2 and set(ids) < set(HOSTS)


def test_a_returner_gets_each_return(master):
    master.salt("--return", "note", "esx*", "test.ping")
    path, expected = master.root / "returned", [f"{id_} test.ping" for id_ in HOSTS]
    wait_until(lambda: path.exists() and sorted(path.read_text().splitlines()) == expected)


def test_a_job_outlasts_the_timeout_of_the_cli(master):
    done = master.salt("--timeout", "2", ONE, "test.sleep", "4", "--out=json")
    assert (printed(done), done.returncode) == ({ONE: True}, 0)
    assert master.recording.seen(f"salt/job/*/ret/{ONE}", lambda data: data["fun"] == "saltutil.find_job")


def test_manage_up_lists_every_object(master):
    assert printed(master.run("manage.up", "--out=json")) == sorted(HOSTS + OTHERS)


def test_several_functions_make_one_job(master):
    done = master.salt(ONE, "test.ping,test.echo", ",", "hello", "--out=json")
    assert (printed(done), done.returncode) == ({ONE: {"test.ping": True, "test.echo": "hello"}}, 0)


def test_an_orchestration_runs_states_and_functions(master, vc):
    master.write_state("four.sls", f"{OPTION}: {{vmware_esxi.advanced_config_present: [value: 4]}}")
    steps = {
        "apply": {"salt.state": [{"tgt": host(4)}, {"sls": "four"}]},
        "ping": {"salt.function": [{"name": "test.ping"}, {"tgt": "esx*"}]},
    }
    master.write_state("steps.sls", json.dumps(steps))
    done = master.run("state.orchestrate", "steps")
    assert (done.returncode, vc.get_option(host(4), OPTION)) == (0, 4), done.stdout


def test_a_running_job_is_listed_and_can_be_killed(master):
    jid = start(master, ONE, "test.sleep", 600)
    assert [job["jid"] for job in value(master, ONE, "saltutil.running")] == [jid]
    assert value(master, ONE, "saltutil.find_job", jid)["fun"] == "test.sleep"
    assert value(master, host(2), "saltutil.find_job", jid) == {}
    assert jid in value(master, ONE, "saltutil.kill_job", jid)
    assert returned(master, jid, ONE)["retcode"] == 1
    assert value(master, ONE, "saltutil.running") == []


def test_writes_to_one_object_queue_in_order_and_hold_up_nothing_else(master, vc):
    master.write_state(
        "stuck.sls", "stuck: {test.fail_without_changes: [retry: {attempts: 2, interval: 600}]}"
    )
    stuck = start(master, ONE, "state.apply", "stuck")
    jids = [start(master, ONE, "vmware_esxi.set_advanced_config", OPTION, number) for number in range(10, 16)]
    assert value(master, ONE, "test.ping") is True
    value(master, host(2), "vmware_esxi.set_advanced_config", OPTION, 3)
    assert (vc.get_option(ONE, OPTION), vc.get_option(host(2), OPTION)) == (5, 3)

    value(master, ONE, "saltutil.kill_job", jids.pop())
    vc.capture()
    value(master, ONE, "saltutil.kill_job", stuck)
    assert [returned(master, jid, ONE)["retcode"] for jid in jids] == [0] * 5
    writes = [call["body"] for call in vc.captured() if call["method"] == "UpdateOptions"]
    vc.capture(False)
    assert [int(re.search(r">(\d+)</value>", body)[1]) for body in writes] == [10, 11, 12, 13, 14]
    assert value(master, ONE, "vmware_esxi.get_advanced_config", OPTION) == {OPTION: 14}


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (["test.arg", 1, "a", "key=[2]"], {"args": [1, "a"], "kwargs": {"key": [2]}}),
        (["test.version"], salt.version.__version__),
        (["grains.get", "vsphere:cluster"], "cluster02"),
        (["grains.get", "vsphere|kind", "delimiter=|"], "esxi"),
        (["grains.item", "os", "rack"], {"os": "ESXi", "rack": "r4"}),
        (["pillar.items", "unmask=True"], {"role": "core", "nested": {"key": ["a", "b"]}}),
        (["pillar.item", "role", "unmask=True"], {"role": "core"}),
        (["pillar.get", "nested:key:1", "unmask=True"], "b"),
        (["config.get", "rack"], "r4"),
        (["config.get", "site:ntp"], "ntp.test"),
        (["config.get", "nope", "fallback"], "fallback"),
        (["saltutil.sync_all"], {}),
        (["saltutil.refresh_grains"], True),
        (["sys.list_functions", "pillar"], ["pillar.get", "pillar.item", "pillar.items"]),
        (["sys.list_state_functions", "test.no*"], ["test.nop"]),
    ],
    ids=lambda part: str(part)[:24],
)
def test_a_function_returns(master, call, expected):
    assert value(master, host(4), *call) == expected


def test_functions_and_grains_are_listed_and_described(master):
    assert value(master, ONE, "grains.ls") == sorted(value(master, ONE, "grains.items"))
    assert "vCenter" in value(master, ONE, "sys.doc", "test.ping")["test.ping"]
    state = "vmware_esxi.advanced_config_present"
    assert "accept" in value(master, ONE, "sys.state_doc", state)[state]


def test_a_grain_that_is_set_can_be_targeted_at_once_and_a_core_grain_is_refused(master):
    assert value(master, host(2), "grains.setval", "tier", "gold") == {"tier": "gold"}
    assert values(master, "tier:gold", "test.ping", tgt_type="grain") == {host(2): True}
    value(master, host(2), "grains.delval", "tier", destructive=True)
    assert "tier" not in value(master, host(2), "grains.ls")
    assert "core grain" in value(master, host(2), "grains.setval", "os", "Linux")
    assert "sets the core grain 'os'" in master.log()


def test_refreshed_pillar_can_be_targeted_at_once(master):
    master.write_pillar("all.sls", PILLAR + "    added: here\n")
    assert value(master, ONE, "saltutil.refresh_pillar") is True
    assert values(master, f"I@added:here and {ONE}", "test.ping", tgt_type="compound") == {ONE: True}


def test_a_wrong_argument_is_named(master):
    answer = master.cmd(ONE, "grains.get", kwarg={"kee": "os"})[ONE]
    assert answer["retcode"] == 1 and "did you mean 'key'?" in answer["ret"]


def test_cmd_run_is_refused_as_a_job_in_a_template_and_as_a_state(master):
    mark = master.root / "ran"
    master.write_state("template.sls", f"{{{{ salt['cmd.run']('touch {mark}') }}}}: test.nop")
    master.write_state("state.sls", f"touch {mark}: cmd.run")
    for call in [("cmd.run", f"touch {mark}"), ("state.apply", "template"), ("state.apply", "state")]:
        answer = master.cmd(ONE, call[0], call[1:])[ONE]
        assert answer["retcode"] != 0 and "cmd.run" in str(answer["ret"])
    assert not mark.exists()


def test_a_missing_function_fails_in_salts_words_and_with_its_code(master):
    answer = master.cmd(ONE, "nope.nothing")[ONE]
    assert (answer["ret"], answer["retcode"]) == ("'nope.nothing' is not available.", 1)


def test_the_login_cannot_be_read_and_is_recorded_nowhere(master, vc):
    assert value(master, ONE, "config.get", "engines") == ""
    reads = ["opts", "salt['config.get']('engines')", "salt['config.items']()", "show_full_context()"]
    for number, read in enumerate(reads):
        master.write_state(
            f"read{number}.sls", f"read: {{test.nop: [name: {{{{ {read} | string | json }}}}]}}"
        )
        (state,) = value(master, ONE, "state.apply", f"read{number}").values()
        assert state["result"] is True and vc.password not in str(state)

    master.recording.sync()
    assert vc.password not in str(master.recording.seen())
    files = [path for path in master.root.rglob("*") if path.is_file()]
    holders = [path for path in files if path.exists() and vc.password.encode() in path.read_bytes()]
    assert holders == [master.config_dir / "master"]
