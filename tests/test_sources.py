"""Where states come from and how they run, through a real master and minion. vSphere is simulated."""

import importlib.util
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import psutil
import pytest
import salt.version

from saltext.halosphere import startup
from saltext.halosphere.demo.lab import Minion, wait_until
from support.baseline import CLUSTER, DATACENTER, VCENTER, VM, by_id, esx, start
from support.graphs import differences, generate
from support.vsphere import Simulator

LINE = salt.version.__saltstack_version__.major
HAS_GIT = shutil.which("git") and importlib.util.find_spec("git")
HOSTS = ONE, TWO, THREE, FOUR = [esx(number) for number in (1, 2, 3, 4)]

PROVIDERS = """
    import time

    def rack(grains):
        return {"rack": grains["id"][:7], "layer_seen": grains["layer"]}

    def clash(grains):
        return {"os": "Plan 9", "last_word": "provider"}

    def raises(grains):
        raise ValueError("no asset number")

    def hangs(grains):
        if grains["id"] == "esx0002.lab.test":
            time.sleep(600)
        return {"punctual": True}
"""


def option(key, value):
    return f"{key}:\n  vmware_esxi.advanced_config_present:\n    - value: {value}\n"


def top(*more):
    return json.dumps({"base": {ONE: ["edited", *more], TWO: ["pillared", "sited"]}})


def commit(repository, text):
    (repository / "from_git.sls").write_text(text)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for args in (["init", "-b", "master"], ["add", "."], ["commit", "-m", "Edit"]):
        subprocess.run(["git", *identity, *args], cwd=repository, check=True, capture_output=True)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    return tmp_path_factory.mktemp("repository")


@pytest.fixture(scope="module")
def lab(binary, repository):
    files = {
        "etc/site.yaml": "site: {salting: 2}",
        "states/top.sls": top(),
        "states/edited.sls": option("Power.PerfBias", 17),
        "states/pillared.sls": option("Power.PerfBias", "{{ pillar.bias }}"),
        "states/sited.sls": option("Mem.ShareForceSalting", "{{ salt['config.get']('site:salting') }}"),
        "pillar/top.sls": "base: {'*': [bias, own]}",
        "pillar/bias.sls": "bias: 17",
        "pillar/own.sls": "own: {{ grains.id }}\nin_pillar: {{ salt['config.get']('region') }}",
    }
    engine = {
        # The reference minion runs jobs as threads, which share one retcode, so it must get no other job.
        "backfill": False,
        "data_file": "site.yaml",
        "grains": {"*": {"layer": "static", "last_word": "static", "os": "DOS"}},
    }
    config = {"region": "north"}
    if HAS_GIT:
        commit(repository, option("DCUI.Access", "root"))
        config |= {"fileserver_backend": ["roots", "gitfs"], "gitfs_remotes": [f"file://{repository}"]}
        config |= {"gitfs_provider": "gitpython"}
    with (
        Simulator(binary, "--hosts", 4, "--vms", 1, "--esxi-version", "6.7") as vc,
        start(vc, files, engine, config) as lab,
    ):
        yield lab


@pytest.mark.every_salt
def test_generated_graphs_run_on_a_host_as_on_a_minion(lab):
    graphs = [generate(seed) for seed in range(int(os.environ.get("HALOSPHERE_MINION_GRAPHS", "12")))]
    for graph in graphs:
        graph.write(lab.master.states)
    lab.master.write_state("nothing.sls", "")
    lab.master.write_state("needs.sls", "include: [nothing]\nit: {test.nop: [{require: [{sls: nothing}]}]}")
    runs = [(graph.sls, graph.failhard, number % 4 == 3, graph) for number, graph in enumerate(graphs)]
    retcodes = set()
    with Minion(lab.master, "reference", {"multiprocessing": False}):
        for name, failhard, test, graph in [*runs, ("needs", False, False, "needs")]:
            kwargs = {"test": test, "failhard": failhard}
            jobs = lab.master.cmd([THREE, "reference"], "state.apply", [name], kwargs, tgt_type="list")
            ours, salts = jobs[THREE], jobs["reference"]
            assert differences(ours["ret"], salts["ret"], LINE) == [], str(graph)
            assert ours["retcode"] == salts["retcode"], str(graph)
            retcodes.add(ours["retcode"])
    lab.master.key("-yd", "reference")
    assert {0, 2} <= retcodes


def test_each_road_to_an_id_a_grain_or_pillar_gives_a_host_its_own_states(lab):
    roads = ["grains.id", "opts['id']", "pillar.own", "salt['pillar.get']('own')", "salt.config.get('own')"]
    roads += ["salt['grains.get']('vsphere:name')", "(grains | json | load_json).fqdn", "who"]
    lab.master.write_state("map.jinja", "{% set who = salt['grains.items']()['id'] %}")
    for road in roads:
        header = "{% from 'map.jinja' import who %}" if road == "who" else ""
        lab.master.write_state("road.sls", f"{header}{{{{ {road} }}}}: test.nop")
        jobs = lab.master.cmd("esx*", "state.apply", ["road"])
        assert {host: list(by_id(job["ret"])) for host, job in jobs.items()} == {it: [it] for it in HOSTS}, (
            road
        )


EDITS = {
    "sls": (ONE, "Power.PerfBias", "states/edited.sls", option("Power.PerfBias", "VALUE")),
    "pillar": (TWO, "Power.PerfBias", "pillar/bias.sls", "bias: VALUE"),
    "data_file": (TWO, "Mem.ShareForceSalting", "etc/site.yaml", "site: {salting: VALUE}"),
}


def wanted(lab, host, key):
    return by_id(lab.call(host, "state.apply", test=True))[key]["changes"][key]["new"]


def noticed(lab, host, key, edit):
    """What the host is now expected to have, once the edit has been noticed with no job."""
    with lab.master.events() as events:
        edit()
        expected = lab.drift(host, key, "desired")["expected"]
        events.sync()
        assert events.seen("salt/job/*/new", lambda job: job["user"] != "halosphere") == []
    return expected


@pytest.mark.parametrize("source", EDITS)
def test_an_edit_is_noticed_with_no_job_and_used_by_the_next_run(lab, source):
    host, key, path, text = EDITS[source]
    lab.wait_status(host, key, "compliant")
    assert noticed(lab, host, key, lambda: lab.master.write(path, text.replace("VALUE", "0"))) == 0
    for value in (1, 0):
        lab.master.write(path, text.replace("VALUE", str(value)))
        assert wanted(lab, host, key) == value


def test_an_edit_of_the_top_file_is_noticed_with_no_job_and_used_by_the_next_run(lab):
    lab.master.write_state("added.sls", option("Net.BlockGuestBPDU", 1))
    assert (
        noticed(lab, ONE, "Net.BlockGuestBPDU", lambda: lab.master.write_state("top.sls", top("added"))) == 1
    )
    lab.master.write_state("top.sls", top())
    assert "Net.BlockGuestBPDU" not in by_id(lab.call(ONE, "state.test"))


@pytest.mark.skipif(not HAS_GIT, reason="gitfs needs git and GitPython")
def test_a_commit_to_gitfs_is_noticed_once_the_master_has_fetched_it(lab, repository):
    def fetch():
        assert lab.master.run("fileserver.update", "backend=gitfs").returncode == 0

    lab.master.write_state("top.sls", top("from_git"))
    lab.wait_status(ONE, "DCUI.Access", "compliant")
    commit(repository, option("DCUI.Access", "ops"))
    assert noticed(lab, ONE, "DCUI.Access", fetch) == "ops"
    assert wanted(lab, ONE, "DCUI.Access") == "ops"


def test_site_data_is_readable_and_the_masters_own_options_are_not(lab):
    keys = ("engines", "pki_dir", "ret_port", "vcenters")
    hidden = "".join(f"{{{{ salt['config.get']('{key}', 'x') }}}}" for key in keys)
    read = "{{ salt['config.get']('region') }}-" + hidden
    lab.master.write_state("top.sls", f"base: {{{FOUR}: [{read}]}}")
    lab.master.write_state("north-xxxx.sls", read + "-{{ pillar.in_pillar }}-{{ pillar.bias }}: test.nop")
    lab.master.write_pillar("bias.sls", f"bias: {hidden}")
    assert list(by_id(lab.call(FOUR, "state.apply"))) == ["north-xxxx-north-xxxx"]
    assert lab.call(FOUR, "config.get", "region") == "north"
    assert list(lab.call(FOUR, "config.get", "site")) == ["salting"]
    assert lab.call(FOUR, "config.get", "engines", "hidden") == "hidden"


def documented_grains():
    """Each name in the manual's table, with the text that says which kinds have it."""
    table = (Path(__file__).parents[1] / "docs/identities.md").read_text().split("## Grains")[1]
    for cell, kinds in re.findall(r"^\| (`.*?) \| (.*?) \|", table, re.MULTILINE):
        prefix = "vsphere:" if cell.startswith("`vsphere:") else ""
        for name in re.findall(r"`(.*?)`", cell):
            yield prefix + name.removeprefix(prefix), kinds


def test_every_kind_has_the_documented_grains_and_no_others(lab):
    levels = []
    for target, level in [
        (VCENTER, ""),
        (DATACENTER, "datacenter"),
        (CLUSTER, "cluster"),
        (ONE, "host"),
        (VM, ""),
    ]:
        grains = lab.call(target, "grains.items")
        kind = grains["vsphere"]["kind"]
        levels.append(f"vsphere:{level}")
        documented = {
            name
            for name, kinds in documented_grains()
            if kinds == "all" or f"`{kind}`" in kinds or name in levels
        }
        names = {*grains, *(f"vsphere:{name}" for name in grains["vsphere"])}
        assert names - {"vsphere", "layer", "last_word"} == documented, kind
        assert (grains["id"], grains["os"]) == (target, "ESXi" if kind == "esxi" else "vSphere")


def test_a_frozen_compiler_is_replaced_and_an_edit_made_meanwhile_is_noticed(lab):
    supervisor = psutil.Process(lab.master.pid)
    compilers = [it for it in supervisor.children(recursive=True) if it.nice() > it.parent().nice()]
    assert len(compilers) == startup.compilers({})
    for compiler in compilers:
        compiler.suspend()
    lab.master.write_pillar("bias.sls", "bias: 17\nthawed: true")
    wait_until(lambda: lab.call(ONE, "pillar.get", "thawed"), 90, what="the edit to be noticed")
    assert not any(compiler.is_running() for compiler in compilers)


def test_a_host_keeps_its_grains_and_pillar_and_runs_no_state_while_a_provider_fails(lab):
    lab.master.write_state("_grains_vsphere/site.py", "def rack(grains): return {'row': 'r1'}")
    lab.master.write_pillar("own.sls", "row: {{ grains.get('row', 'nowhere') }}")
    wait_until(lambda: lab.call(ONE, "pillar.get", "row", unmask=True) == "r1", 60, what="the provider")
    lab.master.write_state("_grains_vsphere/site.py", "def rack(grains): raise OSError('Hunter2')")
    wait_until(lambda: lab.call(ONE, "pillar.get", "_errors"), 60, what="the provider to fail")
    job = lab.job(ONE, "state.apply", "edited")
    assert job["retcode"] != 0
    assert "grains provider site.rack failed" in str(job["ret"])
    assert "Hunter2" not in str(job["ret"])
    assert lab.call(ONE, "grains.get", "row") == lab.call(ONE, "pillar.get", "row", unmask=True) == "r1"
    (lab.master.states / "_grains_vsphere/site.py").unlink()
    wait_until(lambda: not lab.call(ONE, "pillar.get", "_errors"), 60, what="the error to end")
    deep = json.loads("[" * 40 + "]" * 40)
    job = lab.job(ONE, "grains.setval", "deep", deep)
    assert (job["retcode"], "32" in job["ret"]) == (1, True)


def test_providers_apply_in_order_and_a_bad_one_costs_only_its_own_grains(lab):
    lab.call(ONE, "grains.setval", "layer", "setval")
    lab.call(ONE, "grains.setval", "last_word", "setval")
    assert lab.job(ONE, "grains.setval", "os", "CP/M")["retcode"] == 1
    lab.master.write_state("_grains_vsphere/site.py", PROVIDERS)

    def grains(host):
        wait_until(lambda: lab.call(host, "grains.get", "rack"), 60, what="the providers to run")
        return lab.call(host, "grains.item", "os", "layer_seen", "last_word", "punctual")

    common = {"os": "ESXi", "last_word": "provider"}
    assert grains(ONE) == common | {"layer_seen": "setval", "punctual": True}
    assert grains(TWO) == common | {"layer_seen": "static", "punctual": ""}
    wait_until(lambda: list(lab.master.cmd("rack:esx0003", "test.ping", tgt_type="grain")) == [THREE], 60)
    for words in (
        "site.clash sets the core grain 'os'",
        "option sets the core grain 'os'",
        "no asset number",
    ):
        wait_until(lambda words=words: words in lab.master.log(), 30, what=f"{words} in the log")
