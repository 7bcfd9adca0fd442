"""`halosphere plan` on a real master, with a real minion. vSphere is simulated."""

import json
import random
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from saltext.halosphere.demo.lab import Minion, wait_until
from saltext.halosphere.demo.processes import environment
from support.baseline import CLUSTER, esx, sls, start, values
from support.vsphere import Simulator

HOSTS = ONE, TWO, THREE, FOUR = [esx(number) for number in (1, 2, 3, 4)]
OPTION = "vmware_esxi.advanced_config_present"
BIAS, SCAN = "Power.PerfBias", "Mem.ShareScanTime"
TOP = "base: {'esx*': [host], web1: [web], 'cluster.*': [cluster]}"


def option(name, value, **more):
    return OPTION, {"name": name, "value": value, **more}


HOST = {"bias": option(BIAS, 17), "scan": option(SCAN, "{{ pillar.scan }}")}
FILES = {
    "states/top.sls": TOP,
    "states/host.sls": sls(HOST),
    "states/cluster.sls": "",
    "states/web.sls": "page: test.nop",
    "pillar/top.sls": "base: {'*': [site]}",
    "pillar/site.sls": "scan: 60",
}


@pytest.fixture(scope="module")
def lab(binary):
    with Simulator(binary, "--hosts", 4) as vc, start(vc, FILES) as lab:
        for host in HOSTS:
            lab.wait_status(host, "scan", "compliant")
        yield lab


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return "--states", str(root / "states"), "--pillar", str(root / "pillar")


@pytest.fixture
def plan(lab, tmp_path):
    def run(edits, code):
        done = lab.master.halosphere("plan", *write(tmp_path, FILES | edits), "--json")
        assert done.returncode == code, done.stdout + done.stderr
        return json.loads(done.stdout)

    return run


def host_states(**states):
    return {"states/host.sls": sls(HOST | states)}


def rows(found, *fields):
    """Each distinct row, with the ids that have it."""
    ids = {}
    for row in found:
        ids.setdefault(tuple(row[field] for field in fields), []).append(row["id"])
    return ids


def test_the_same_files_or_an_edit_without_effect_exit_0(plan):
    assert plan({}, 0)["files"] == []
    found = plan(
        {"states/host.sls": "# A comment\n" + sls({"renamed": HOST["bias"], "scan": HOST["scan"]})}, 0
    )
    assert ([file["path"] for file in found["files"]], found["reached"]) == (["host.sls"], 4)


def test_equal_changes_are_grouped_old_drift_is_left_out_and_nothing_is_touched(lab, tmp_path):
    lab.vc.set_option(TWO, SCAN, 99)
    for what in (f"esxi/{TWO}/drift", f"esxi/{TWO}/changed", "cluster/*/inconsistent"):
        lab.events.wait(f"vsphere/{what}", lambda data: SCAN in str(data), 60)
    args = write(tmp_path, FILES | host_states(bias=option(BIAS, 4)))
    verdicts = [lab.call(host, "drift.status")["states"] for host in HOSTS]
    with lab.master.events() as events, lab.writing():
        text = lab.master.halosphere("plan", *args)
        markdown = lab.master.halosphere("plan", *args, "--format", "markdown")
        events.sync()
        assert events.seen("vsphere/*") == events.seen("salt/job/*") == []
    assert (text.returncode, markdown.returncode) == (1, 1)
    assert "  4 hosts: options.Power.PerfBias 17 → 4 (safe)\n" in text.stdout
    assert "- 4 hosts: `options.Power.PerfBias` `17` → `4` (safe)\n" in markdown.stdout
    assert SCAN not in text.stdout
    assert [lab.call(host, "drift.status")["states"] for host in HOSTS] == verdicts
    assert lab.call(ONE, "state.show_lowstate")[0]["value"] == 17
    lab.vc.set_option(TWO, SCAN, 60)
    lab.wait_status(TWO, "scan", "compliant")


def test_what_is_watched_is_not_read_again(lab, plan):
    edit = host_states(bias=option(BIAS, 4))
    plan(edit, 1)
    lab.vc.reset_stats()
    assert len(plan(edit, 1)["changes"]) == 4
    assert not [call for call in lab.vc.stats()["calls"] if call.startswith(("Retrieve", "Query", "Refresh"))]


def test_the_riskiest_change_comes_first_and_a_state_may_need_an_earlier_ones(lab, plan):
    lab.vc.add_host_portgroup(FOUR, "old")
    states = {
        "switch": ("vmware_esxi.vswitch_present", {"name": "vSwitch7"}),
        "new": ("vmware_esxi.portgroup_present", {"name": "new", "vswitch": "vSwitch7"}),
        "old": ("vmware_esxi.portgroup_absent", {"name": "old"}),
    }
    wait_until(lambda: plan(host_states(**states), 1)["changes"][0]["state_id"] == "old")
    changes = plan(host_states(**states), 1)["changes"]
    assert (changes[0]["id"], changes[0]["risk"], changes[-1]["risk"]) == (FOUR, "destructive", "safe")
    assert {change["state_id"] for change in changes} == set(states)


def test_dropped_states_conflicts_audits_and_waivers_are_shown(plan):
    states = {
        "bias": HOST["bias"],
        "rival": option(BIAS, 5),
        "audit": (OPTION, {"name": "DCUI.Access", "accept": {"one_of": ["nobody"]}}),
    }
    waiver = "halosphere: {waivers: [{state: rival, reason: trial, expires: 2999-01-31}]}"
    found = plan({"states/host.sls": sls(states), "pillar/site.sls": waiver}, 1)
    assert rows(found["dropped"], "state_id", "name") == {("scan", SCAN): HOSTS}
    assert rows(found["conflicts"], "first", "second", "path") == {
        ("bias", "rival", f"options.{BIAS}"): HOSTS
    }
    assert rows(found["audits"], "state_id", "actual") == {("audit", "root"): HOSTS}
    assert rows(found["changes"], "state_id", "waived") == {("rival", True): HOSTS}
    [(what, change, text)] = rows(found["policy"], "what", "change", "text")
    assert (what, change) == ("waiver", "added")
    assert "2999-01-31" in text


@pytest.mark.parametrize(
    ("edits", "cause"),
    [
        ({"states/host.sls": "a: !Hunter2 b"}, "Rendering SLS 'base:host' failed"),
        ({"pillar/site.sls": "scan: !Hunter2"}, "In pillar: Rendering SLS 'site' failed"),
        ({"states/host.sls": "{{ salt.cmd.run('true') }}"}, "'cmd.run' is not available"),
        (host_states(bias=option(BIAS, 999)), "999"),
        (host_states(bias=option(BIAS, "a{{ pillar.get(0) }}")), "missing"),
        (host_states(bias=option(BIAS, 17, require=[{"id": "nope"}])), "nope"),
        (host_states(vim=("pkg.installed", {})), "pkg.installed"),
    ],
)
def test_what_does_not_render_or_would_be_refused_is_an_error(plan, edits, cause):
    found = plan(edits, 2)
    assert set(HOSTS) <= {row["id"] for row in found["errors"] if cause in row["error"]}
    assert found["changes"] == []
    assert "Hunter2" not in str(found)


def test_a_host_that_cannot_be_reached_is_not_judged(lab, plan):
    lab.vc.host(FOUR).Disconnect()
    wait_until(lambda: lab.call(FOUR, "drift.status")["status"] == "unknown")
    found = plan(host_states(bias=option(BIAS, 4)), 1)
    assert ([row["id"] for row in found["changes"]], [row["id"] for row in found["unknown"]]) == (
        HOSTS[:3],
        [FOUR],
    )
    lab.vc.host(FOUR).Reconnect()
    lab.wait_status(FOUR, "bias", "compliant")


@pytest.mark.parametrize(
    ("args", "remedy"),
    [
        (["--states", "/no/such/folder"], "Give the folder that holds"),
        (["--git", "nope"], "give its folders with --states"),
        (["--git", ""], "check that the variable is set"),
        (["--states", "/", "--saltenv", "nope"], "--saltenv"),
        ([], "--states <DIR>"),
    ],
)
def test_bad_input_is_an_error_with_its_remedy(lab, args, remedy):
    done = lab.master.halosphere("plan", *args)
    assert (done.returncode, done.stdout) == (2, "")
    assert remedy in done.stderr


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_the_runner_plans_a_branch(lab):
    def git(*args):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
        return subprocess.run(
            ["git", *identity, *args], cwd=lab.master.pillar, check=True, capture_output=True
        )

    git("init", "-b", "main")
    git("add", ".")
    git("commit", "-m", "First")
    draft = lab.master.write("draft-tree/site.sls", "scan: 70")
    git("checkout", "-b", "1234")
    git("--work-tree", str(draft.parent), "add", "site.sls")
    git("commit", "-m", "Scan less often")
    found = json.loads(lab.master.run("halosphere.plan", "git=1234", "--out=json").stdout)
    assert rows(found["changes"], "old", "new") == {(60, 70): HOSTS}
    assert "git fetch" in lab.master.halosphere("plan", "--git", "nope").stderr
    shutil.rmtree(lab.master.pillar / ".git")


def test_the_ci_job_lists_the_minions_that_an_edit_reaches(lab, tmp_path):
    workflow = yaml.safe_load((Path(__file__).parents[1] / "examples/ci/plan.yml").read_text())
    [command] = [step["run"] for step in workflow["jobs"]["plan"]["steps"] if step.get("name") == "Plan"]
    command = command.replace("halosphere", f"{lab.master.program('halosphere')} -c {lab.master.config_dir}")

    def job(edits):
        write(tmp_path, FILES | edits)
        done = subprocess.run(command, shell=True, cwd=tmp_path, env=environment(), check=False)
        return done.returncode == 0, (tmp_path / "plan.md").read_text()

    with Minion(lab.master, "web1"):
        wait_until(lambda: "web1" in lab.master.halosphere("find", "SLS@web").stdout, 90)
        passed, comment = job({"states/web.sls": "other: test.nop"})
        assert passed
        assert "- 1 minion reached\n  - `web1`\n" in comment
        passed, comment = job({"states/host.sls": "["})
        assert not passed
        assert "#### Errors" in comment
        assert "minion reached" not in comment
    lab.master.key("-yd", "web1")


NUMBERS = [BIAS, SCAN, "Security.AccountLockFailures", "Security.AccountUnlockTime", "UserVars.DcuiTimeOut"]
SCOPED = "UserVars.ESXiShellTimeOut"


def generated(chance):
    """A whole tree. No two of its states are about one setting."""

    def number():
        return chance.choice((10, 11, 12))

    def value():
        return chance.choice(
            [
                number(),
                "{{ pillar.common }}",
                "{{ pillar.own }}",
                f"{{{{ {number()} + grains.id[6] | int }}}}",
                "{{ mapped }}",
            ]
        )

    states = {
        "never": (OPTION, {"name": "DCUI.Access", "accept": {"one_of": [chance.choice(("root", "x"))]}})
    }
    for name in chance.sample(NUMBERS, 4):
        earlier = [{"id": chance.choice(list(states))}]
        more = chance.choice([{}, {}, {"require": earlier}, {"onchanges": earlier}, {"test": True}])
        states[name] = option(name, value(), **more)
    ssh = f"vmware_esxi.service_{chance.choice(('running', 'dead'))}", {"name": "TSM-SSH"}
    scoped = option(SCOPED, number(), host_name=chance.choice(("*", ONE, "esx000[23]*")))
    own = f"{{{{ {number()} if grains.id == '{chance.choice(HOSTS)}' else 13 }}}}"
    some = f"esx000[{''.join(chance.sample('1234', 2))}]*"
    return {
        "states/top.sls": json.dumps({"base": {"esx*": ["host"], some: ["ssh"], CLUSTER: ["cluster"]}}),
        "states/host.sls": "{% from 'map.jinja' import mapped %}\n" + sls(states),
        "states/map.jinja": f"{{% set mapped = {number()} %}}",
        "states/ssh.sls": sls({"ssh": ssh}),
        "states/cluster.sls": sls({"scoped": scoped}),
        "states/web.sls": FILES["states/web.sls"],
        "pillar/top.sls": FILES["pillar/top.sls"],
        "pillar/site.sls": f"common: {number()}\nown: {own}",
    }


def settings(vc):
    """As vSphere has them, by host and path."""
    found = {}
    for host in HOSTS:
        manager = vc.options(host)
        for name in (*NUMBERS, SCOPED):
            found[host, f"options.{name}"] = values(manager.QueryOptions(name))[name]
        [ssh] = [it for it in vc.host_config("service", host).service if it.key == "TSM-SSH"]
        found[host, "services.TSM-SSH.running"] = ssh.running
    return found


def test_on_generated_edits_the_plan_is_what_a_state_run_then_writes(lab, tmp_path):
    chance, compared = random.Random(14), 0
    tree = generated(chance)

    def merge():
        for name, text in tree.items():
            lab.master.write(name, text)
        assert len(lab.master.cmd([*HOSTS, CLUSTER], "state.apply", tgt_type="list")) == 5
        return settings(lab.vc)

    before = merge()
    for _ in range(12):
        other = generated(chance)
        edited = chance.sample([name for name in tree if tree[name] != other[name]], chance.choice((1, 2)))
        tree |= {name: other[name] for name in edited}
        done = lab.master.halosphere("plan", *write(tmp_path, tree), "--json")
        found = json.loads(done.stdout)
        after = merge()
        written = {(*key, before[key], after[key]) for key in after if before[key] != after[key]}
        planned = {(row["id"], row["path"], row["old"], row["new"]) for row in found["changes"]}
        assert (planned, found["errors"]) == (written, []), tree
        before, compared = after, compared + len(written)
    assert compared > 20
