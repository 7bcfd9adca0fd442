"""A site's habits on a master that has minions and objects. vCenter is simulated."""

import contextlib
import json

import pytest

from saltext.halosphere.demo.lab import Master, Minion, wait_until
from support.baseline import Lab, by_id, esx
from support.vsphere import Simulator

MINIONS = ["web1", "web2"]
HOST, OTHER = esx(1), esx(2)
OPTION, PRESENT = "Security.AccountLockFailures", "vmware_esxi.advanced_config_present"
FAILURES = "{{ pillar.get('failures', 9) }}"
FILES = {
    "states/top.sls": "base: {'web*': [web]}",
    "states/web.sls": "greet: {cmd.run: [name: 'true', unless: 'true']}",
    "states/mapped.sls": "{{ salt['cmd.run']('echo mapped') }}: test.nop",
    "states/narrow.sls": "{% if grains['os_family'] != 'vSphere' %}narrow: test.nop{% endif %}",
    "states/either.sls": "either: test.succeed_with_changes\nquiet: test.nop",
    "states/lockout.sls": f"lockout: {{{PRESENT}: [name: {OPTION}, value: {FAILURES}]}}",
    "states/orch.sls": """
        sync: {salt.function: [name: saltutil.sync_modules, tgt: '*']}
        command: {salt.function: [name: cmd.run, tgt: '*', arg: ['true']]}
        highstate: {salt.state: [tgt: '*', highstate: true]}
        named: {salt.state: [tgt: '*', sls: mapped]}
    """,
    "pillar/top.sls": "base: {'*': [site]}",
    "pillar/site.sls": "{}",
}
#: Each with the exit code that the minions alone give.
EVERYDAY = {
    ("*", "cmd.run", "echo hello"): 0,
    ("*", "cmd.run", "exit 3"): 1,
    ("*", "state.apply"): 0,
    ("*", "state.apply", "mapped"): 0,
    ("*", "state.apply", "narrow"): 0,
    ("*", "pillar.get", "nothing", "merge=False"): 0,
    ("*", "saltutil.kill_all_jobs"): 0,
    ("-b", "1", "--failhard", "*", "cmd.run", "echo hello"): 0,
}


def without_times(value):
    if not isinstance(value, dict):
        return value
    return {key: without_times(item) for key, item in value.items() if key not in ("start_time", "duration")}


def everyday(master):
    """For each command, its exit code and what the minions returned on the bus."""
    outcomes = {}
    commands = [(master.salt, words) for words in EVERYDAY] + [(master.run, ("state.orchestrate", "orch"))]
    for program, words in commands:
        with master.events() as events:
            code = program(*words).returncode
            events.sync()
            returns = events.seen("salt/job/*/ret/web?", lambda data: data["fun"] != "saltutil.find_job")
        results = [
            (data["id"], data["fun"], data["retcode"], without_times(data["return"])) for _, data in returns
        ]
        outcomes[words] = code, sorted(results, key=lambda result: result[:2])
    return outcomes


@pytest.fixture(scope="module")
def lab(binary):
    """`lab.before` is how the everyday commands ended before the engine was enabled."""
    with Simulator(binary, "--hosts", 2, "--vms", 0) as vc, contextlib.ExitStack() as stack:
        master = Master(None)
        for path, text in FILES.items():
            master.write(path, text)
        stack.enter_context(master)
        minions = [stack.enter_context(Minion(master, id_)) for id_ in MINIONS]
        before = everyday(master)
        for minion in minions:
            minion.stop()
        master.config["engines"] = [{"halosphere": {"vcenters": {"vc1": vc.config()}, "backfill": False}}]
        master.restart()
        for minion in minions:
            minion.start()
        master.wait_ready()
        lab = Lab(master, vc, master.events())
        lab.before = before
        yield lab


@contextlib.contextmanager
def pillar(lab, **values):
    def keys():
        return lab.call(MINIONS[0], "pillar.raw").keys()

    def use(values):
        lab.master.write_pillar("site.sls", json.dumps(values))
        lab.master.cmd([HOST, OTHER, MINIONS[0]], "saltutil.refresh_pillar", tgt_type="list")
        # A minion refreshes after it has answered.
        wait_until(lambda: keys() - {"schedule"} == values.keys(), what="the minion's pillar")

    use(values)
    try:
        yield
    finally:
        use({})


def alike(lab, fun, *args, **kwargs):
    """The host's return, which must be the minion's."""
    jobs = lab.master.cmd([HOST, MINIONS[0]], fun, args, kwargs, tgt_type="list")
    host, minion = ((essence(jobs[id_]["ret"]), jobs[id_]["retcode"]) for id_ in (HOST, MINIONS[0]))
    assert host == minion
    return host[0]


def essence(returned):
    if isinstance(returned, dict) and all("_|-" in tag for tag in returned):
        return {tag.split("_|-")[1]: (it["result"], it["comment"]) for tag, it in returned.items()}
    return returned


def test_everyday_commands_end_as_they_did_without_the_engine(lab):
    assert [code for code, _ in lab.before.values()] == [*EVERYDAY.values(), 0]
    assert all({result[0] for result in results} == set(MINIONS) for _, results in lab.before.values())
    assert everyday(lab.master) == lab.before


def test_only_the_bare_target_excuses_an_object_and_only_from_a_job_for_minions(lab):
    master = lab.master
    answer = master.cmd("*", "cmd.run", ["true"])[HOST]
    assert (answer["ret"], answer["retcode"]) == ("'cmd.run' is not available.", 0)
    master.cmd("*", "test.ping")
    for target, kind in (("esx*", "glob"), ([HOST], "list"), ("*", "compound")):
        assert master.cmd(target, "cmd.run", ["true"], tgt_type=kind)[HOST]["retcode"] == 1
    assert master.salt("-b", "1", "-L", HOST, "cmd.run", "true").returncode == 1
    assert master.cmd("*", "state.single", [PRESENT, "No.Such", "value=1"])[HOST]["retcode"] == 2


def test_test_in_pillar_makes_a_run_dry_unless_the_job_says_otherwise(lab):
    with pillar(lab, test=True):
        assert alike(lab, "state.apply", "either")["either"][0] is None
        assert alike(lab, "state.apply", "either", test=False)["either"][0] is True
        with lab.writing():
            assert by_id(lab.call(HOST, "state.apply", "lockout"))["lockout"]["result"] is None
            assert by_id(lab.call(HOST, "state.sls_id", "lockout", "lockout"))["lockout"]["result"] is None
            assert lab.single(HOST, PRESENT, OPTION, value=9)["result"] is None
        with lab.writing(UpdateOptions=1):
            lab.call(HOST, "state.apply", "lockout", test=False)


def test_a_freeze_holds_from_the_moment_that_it_is_saved(lab):
    with pillar(lab), lab.writing():
        lab.master.write_pillar("site.sls", "{test: True, failures: 8}")
        assert by_id(lab.call(OTHER, "state.apply", "lockout"))["lockout"]["result"] is None


def test_a_blackout_refuses_all_but_its_whitelist(lab):
    with (
        pillar(lab, minion_blackout=True, minion_blackout_whitelist=["test.echo", "pillar.raw"]),
        lab.writing(),
    ):
        assert "blackout mode" in alike(lab, "state.apply", "lockout")
        assert "blackout mode" in alike(lab, "test.ping")
        assert alike(lab, "test.echo", "hello") == "hello"
    lab.call(HOST, "grains.setval", "minion_blackout", True)
    assert "blackout mode" in lab.job(HOST, "grains.delval", "other")["ret"]
    lab.master.write_state("plain.sls", "plain: test.succeed_without_changes")
    for extra in ([], ["whitelist=plain"]):
        assert lab.master.salt("*", "state.apply", "plain", *extra).returncode == 0
    assert lab.master.salt(HOST, "state.apply", "plain").returncode == 1
    lab.call(HOST, "grains.delval", "minion_blackout")
    assert lab.call(HOST, "test.ping") is True


def test_disabled_states_are_refused_as_on_a_minion(lab):
    names = "highstate,either,vmware_esxi.*"
    alike(lab, "state.disable", names)
    try:
        wait_until(lambda: lab.call(MINIONS[0], "state.list_disabled"), what="the minion's grain")
        assert alike(lab, "state.list_disabled") == names.split(",")
        assert alike(lab, "state.apply")["comment"] == "Disabled"
        assert "currently disabled" in alike(lab, "state.apply", "either")[0]
        with lab.writing():
            assert "currently disabled" in lab.single(HOST, PRESENT, OPTION, value=7)["comment"]
    finally:
        alike(lab, "state.enable", names)
    wait_until(lambda: not lab.call(MINIONS[0], "state.list_disabled"), what="the minion's grain")


def test_the_arguments_of_a_minions_run_work(lab):
    with lab.writing():
        mocked = lab.call(HOST, "state.apply", "lockout", mock=True, pillar={"failures": 6}, sync_mods="all")
    assert essence(mocked) == {"lockout": (True, "Not called, mocked")}
    assert alike(lab, "state.apply", "either", mock=True)["either"] == (True, "Not called, mocked")
    assert list(alike(lab, "state.apply", "either", state_events=True)) == ["either", "quiet"]
    host, minion = (lab.events.wait(f"salt/job/*/prog/{id_}/1").data["data"] for id_ in (HOST, MINIONS[0]))
    assert (host["len"], host["ret"]["name"]) == (minion["len"], minion["ret"]["name"])
    assert list(by_id(lab.call(HOST, "state.apply", "either", terse=True))) == ["either"]


def test_jobs_are_listed_and_stopped_together(lab):
    lab.master.write_state(
        "slow.sls", "slow: {test.fail_without_changes: [retry: {attempts: 2, interval: 600}]}"
    )
    jids = [lab.master.client.cmd_async(OTHER, "state.apply", [name]) for name in ("slow", "lockout")]
    with lab.writing():
        assert [job["jid"] for job in lab.call(OTHER, "saltutil.is_running", "state.*")] == jids
        assert [line.split()[-1] for line in lab.call(OTHER, "state.running")] == jids
        assert len(lab.call(OTHER, "saltutil.kill_all_jobs")) == 2
        for jid in jids:
            assert "was killed" in lab.events.wait(f"salt/job/{jid}/ret/{OTHER}").data["return"]


def test_a_grain_that_the_store_could_not_read_back_is_refused(lab):
    for value in (json.loads("[" * 40 + "]" * 40), "x" * 70_000):
        job = lab.job(HOST, "grains.setval", "big", value)
        assert job["retcode"] == 1 and "at most 32 levels and 64 KiB" in job["ret"]
    assert lab.call(HOST, "grains.get", "big") == ""
