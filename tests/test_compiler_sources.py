"""Environments, job arguments, site data, and edits to the trees."""

import importlib.util
import os
import shutil
import subprocess
import sys

import jinja2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from saltext.halosphere.compiler.memo import Memo
from saltext.halosphere.compiler.templates import Templates
from test_compiler_support import Site, host

pytestmark = pytest.mark.every_salt

TOP = "base: {'*': [s]}"


def changed(before, after):
    return {kind for kind in before if before[kind] != after[kind]}


def test_edits_and_new_files_are_used_by_the_next_epoch_and_change_the_revision(tmp_path):
    files = {
        "salt/top.sls": "base: {'*': ['s*']}",
        "salt/s.sls": "{% include 'name' %}: test.nop",
        "salt/name": "a",
    }
    site = Site(tmp_path, files)
    assert site.names() == ["a"]
    steps = [
        ({"salt/name": "b"}, "states", ["b"]),
        ({"salt/s2/init.sls": "{{ pillar.get('p', 'c') }}: test.nop"}, "states", ["b", "c"]),
        ({"pillar/top.sls": "base: {'*': ['p*']}", "pillar/p.sls": "p: d"}, "pillar", ["b", "d"]),
        ({"pillar/p2.sls": "p: e"}, "pillar", ["b", "e"]),
        ({"salt/top.sls": "base: {'*': ['s2']}"}, "states", ["e"]),
    ]
    for edit, kind, names in steps:
        before = site.revision()
        site.write(edit)
        assert changed(before, site.revision()) == {kind}
        assert site.names() == names
    before = site.revision()
    os.utime(tmp_path / "salt/name")
    assert site.revision() == before
    (tmp_path / "salt/s2/init.sls").unlink()
    assert changed(before, site.revision()) == {"states"}
    assert site.compile() == {"errors": ["No matching sls found for 's2' in env 'base'"]}


def test_site_data_is_read_in_top_files_sls_and_pillar_and_read_again(tmp_path):
    files = {
        "data.yaml": "\ufeffsite: {sls: s, ntp: one}\r\n",
        "pillar/top.sls": "base: {'*': [{{ salt['config.get']('site:sls') }}]}",
        "pillar/s.sls": "p: {{ salt['config.get']('site:ntp') }}-{{ salt['config.get']('region') }}",
        "salt/top.sls": "base: {'*': [{{ salt['config.get']('site:sls') }}]}",
        "salt/s.sls": "{{ pillar.p }}-{{ salt['config.get']('site:ntp') }}"
        "-{{ salt.config.option('region') }}: test.nop",
    }
    site = Site(tmp_path, files, {"region": "eu"}, {"DATA_FILE": "data.yaml"})
    assert site.names() == ["one-eu-one-eu"]
    before = site.revision()
    site.write({"data.yaml": "site: {sls: s, ntp: two}\nregion: us"})
    assert changed(before, site.revision()) == {"data"}
    assert site.names() == ["two-us-two-us"]


@pytest.mark.parametrize("content", ["a: [", "- a", "a: 1\na: 2", b"a: \xff\xfe", None])
def test_a_broken_data_file_is_named_until_it_is_mended(tmp_path, content):
    path = tmp_path / "data.yaml"
    site = Site(tmp_path, {"data.yaml": "a: 1"}, options={"data_file": str(path)})
    assert site.evaluate("salt.config.get('a')") == 1
    path.unlink() if content is None else site.write({"data.yaml": content})
    assert str(path) in site.call("pillar")["errors"][0]
    assert str(path) in site.compile(mods=["probe"])["errors"][0]
    site.write({"data.yaml": "a: 2"})
    assert site.evaluate("salt.config.get('a')") == 2


def test_the_engines_environments_and_top_file_apply_unless_the_job_names_others(tmp_path):
    files = {}
    for env in ("base", "2024"):
        files[f"{env}/salt/objects.sls"] = files[f"{env}/pillar/top.sls"] = f"'{env}': {{'*': [s]}}"
        files[f"{env}/salt/s.sls"] = f"x{env}-{{{{ pillar.p }}}}-{{{{ opts.test }}}}: test.nop"
        files[f"{env}/pillar/s.sls"] = f"p: p{env}"
    master = {
        "file_roots": {env: [str(tmp_path / env / "salt")] for env in ("base", "2024")},
        "pillar_roots": {"__env__": [str(tmp_path / "__env__/pillar")]},
    }
    site = Site(tmp_path, files, master, {"saltenv": 2024, "PillarEnv": 2024, "state_top": "objects.sls"})
    assert site.names(epoch=0) == ["x2024-p2024-False"]
    assert site.names(epoch=0, saltenv="base", test=True) == ["xbase-p2024-True"]
    assert site.names(epoch=0, pillarenv="base", mods=["s"]) == ["x2024-pbase-False"]
    before = site.revision()
    site.write({"2024/pillar/s.sls": "p: new"})
    assert changed(before, site.revision()) == {"pillar"}


def test_named_sls_are_compiled_as_they_would_run(tmp_path):
    files = {
        "salt/a.sls": "a: {test.nop: [{require_in: [{test: b}]}]}\nextend: {b: {test.nop: [{extra: 1}]}}",
        "salt/b.sls": "b: test.nop\nc: test.nop",
    }
    site = Site(tmp_path, files)
    chunks = {chunk["name"]: chunk for chunk in site.compile(mods=["a", "b"], exclude=[{"id": "c"}])["value"]}
    assert set(chunks) == {"a", "b"}
    assert (chunks["b"]["extra"], chunks["b"]["require"]) == (1, [{"test": "a"}])
    assert site.names(mods=["b"], exclude="x,b") == []
    assert site.compile() == {"value": [], "no_top": True}


def test_single_gives_one_chunk(tmp_path):
    site = Site(tmp_path)
    chunk = {"state": "test", "fun": "nop", "name": "a", "__id__": "a", "value": 1}
    assert site.call("single", fun="test.nop", name="a", kwargs={"value": 1, "__pub_jid": 2}) == {
        "value": [chunk]
    }
    assert site.call("single", fun="test", name="a", kwargs={}) == {"errors": ["Invalid function passed"]}


def test_the_masters_jinja_settings_and_a_files_own_apply(tmp_path):
    files = {
        "salt/a.sls": "%% set x = 'a'\n{{ x }}: test.nop\n",
        "salt/b.sls": '#jinja2: {"variable_start_string": "<<", "variable_end_string": ">>"}\n'
        '<< "b" >>: test.nop',
    }
    site = Site(tmp_path, files, {"jinja_sls_env": {"line_statement_prefix": "%%"}})
    assert sorted(site.names(mods=["a", "b"])) == ["a", "b"]


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.text("a {}%#\n\r\t\x0c\u2028", max_size=8), st.booleans())
def test_text_with_no_markup_comes_out_as_from_jinja(text, trim):
    text = text.replace("{", "{ ")
    blocks = {"trim_blocks": trim, "lstrip_blocks": trim}
    context = {"sls": "s", "saltenv": "base", "salt": {"match.ifelse": None}}
    rendered = Templates({"jinja_sls_env": blocks}, Memo()).render(text, context, None, True)
    assert rendered == jinja2.Template(text, **blocks).render() + "\n" * text.endswith("\n")


def test_master_tops_adds_states_for_each_host_and_its_failure_is_an_error(tmp_path):
    files = {
        "ext/tops/cmdb.py": """
            def top(opts, grains):
                return {"base": [{"esx0001.lab.test": "one", "esx0002.lab.test": "two"}[opts["id"]]]}
        """,
        "salt/top.sls": TOP,
    }
    site = Site(tmp_path, files, {"module_dirs": [str(tmp_path / "ext")], "master_tops": {"cmdb": True}})
    assert site.compile(host(1), show="top") == {"value": {"base": ["s", "one"]}}
    assert site.compile(host(2), show="top") == {"value": {"base": ["s", "two"]}}
    assert "Top function cmdb failed" in site.compile(host(3))["errors"][0]


needs_git = pytest.mark.skipif(
    not (shutil.which("git") and any(map(importlib.util.find_spec, ("git", "pygit2")))),
    reason="gitfs needs git, and GitPython or pygit2",
)

FETCH = """
import sys, salt.config, salt.fileserver, salt.runners.git_pillar as runner
opts = runner.__opts__ = salt.config.master_config(sys.argv[1])
salt.fileserver.Fileserver(opts).update()
runner.update()
"""


def commit(site, files, branch="master"):
    def git(*args):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
        subprocess.run(["git", *identity, *args], cwd=site.root / "repo", check=True, capture_output=True)

    site.write({f"repo/{name}": text for name, text in files.items()})
    git("init")
    git("checkout", "-B", branch)
    git("add", ".")
    git("commit", "-m", "Edit")


def fetch_as_the_master(site):
    subprocess.run([sys.executable, "-c", FETCH, str(site.root / "master")], check=True)


@needs_git
def test_git_is_read_as_the_master_last_fetched_it(tmp_path):
    url = f"file://{tmp_path}/repo"
    master = {
        "fileserver_backend": ["roots", "gitfs"],
        "gitfs_remotes": [{url: [{"root": "states"}]}],
        "ext_pillar": [{"git": [{f"master {url}": [{"root": "pillar"}]}]}],
        "region": "eu",
    }
    site = Site(tmp_path, master=master)
    first = {
        "states/top.sls": "base: {'*': ['s*']}",
        "states/s.sls": "{% from 'map.jinja' import word %}{{ word }}-{{ pillar.p }}: test.nop",
        "states/map.jinja": "{% set word = 'one' %}",
        "pillar/top.sls": "base: {'G@os:ESXi': [p]}",
        "pillar/p.sls": "p: {{ grains.vsphere.moid }}",
    }
    commit(site, first)
    fetch_as_the_master(site)
    before = site.revision()
    for number in (1, 2):
        assert (
            site.pillar(host(number), epoch=0) == site.salts_pillar(host(number)) == {"p": f"host-{number}"}
        )
        assert site.names(host(number), epoch=0) == [f"one-host-{number}"]

    second = {
        "states/map.jinja": "{% set word = 'two' %}",
        "states/s2.sls": "new: test.nop",
        "states/_grains_vsphere/rack.py": "def rack(grains):\n    return {'rack': 1}",
        "pillar/p.sls": "p: {{ salt.config.get('region') }}{{ salt.config.get('pki_dir') }}",
    }
    commit(site, second)
    commit(site, {"states/s2.sls": "branch: test.nop"}, "dev")
    assert site.names() == ["one-host-1"]
    assert site.revision() == before

    fetch_as_the_master(site)
    assert changed(before, site.revision()) == {"states", "pillar", "grains"}
    assert site.names() == ["two-eu", "new"]
    assert site.names(mods=["s2"], saltenv="dev") == ["branch"]
    assert site.call("grains") == {"providers": [{"name": "rack.rack", "grains": {"rack": 1}}]}
    site.compiler.close()
