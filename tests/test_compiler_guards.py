"""What SLS for objects may and may not use, and what it cannot read."""

import os
import subprocess
import sys

import pytest
import salt.payload

from saltext.halosphere.compiler import CompilerError
from saltext.halosphere.compiler.memo import Memo
from test_compiler_support import PASSWORD, Site, host

pytestmark = pytest.mark.every_salt

LOOP = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
SECRETS = {
    "sharedsecret": "eauth-secret",
    "gitfs_password": "git-secret",
    "mysql.pass": "returner-secret",
    "rest_cherrypy": {"ssl_key": "api-secret"},
    "my_sdb": {"driver": "env", "token": "sdb-secret"},
    "anchored": {"login": PASSWORD},
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    master = {**SECRETS, "pillar_opts": True, "site": {"ntp": ["a"], "both": "site"}}
    return Site(tmp_path_factory.mktemp("site"), master=master)


def error_of(result):
    return "\n".join(result["errors"])


@pytest.mark.parametrize("road", ["salt['cmd.run']", "salt.cmd.run", "salt['cmd'].run"])
def test_cmd_run_fails_by_name_and_does_not_run(site, road):
    marker = site.root / "ran"
    error = error_of(site.evaluate(f"{road}('touch {marker}') | default('x')"))
    assert "'cmd.run' is not available to vSphere objects" in error
    assert not marker.exists()


def test_a_template_can_ask_whether_a_function_exists(site):
    asked = "['cmd.run' in salt, 'pillar.get' in salt, salt['cmd.run'] is defined, salt.get('cmd.run')]"
    assert site.evaluate(asked) == [False, True, False, None]


@pytest.mark.parametrize("name", ["list_files", "file_hashsum", "is_text_file", "which", "get_uid"])
def test_a_filter_that_reads_the_master_fails_by_name(site, name):
    assert f"filter '{name}' is not available" in error_of(site.evaluate(f"'{site.root}' | {name}"))


@pytest.mark.parametrize(("line", "name"), [("py", "py"), ("jinja|mako|yaml", "mako"), ("yaml|gpg", "gpg")])
def test_another_renderer_fails_by_name_in_an_sls_or_a_top_file(tmp_path, line, name):
    text = f"#!{line}\r\ndef run():\r\n    return {{}}\r\n"
    site = Site(tmp_path, {"salt/s.sls": text, "salt/top.sls": text})
    for result in (
        site.compile(mods=["s"]),
        site.compile(),
        site.evaluate("salt.slsutil.renderer('salt://s.sls')"),
    ):
        assert f"renderer '{name}' is not available" in error_of(result)


def test_a_renderer_that_the_master_forbids_is_an_error_and_not_skipped(tmp_path):
    site = Site(tmp_path, {"salt/s.sls": "#!json\n{}"}, {"renderer_blacklist": ["json"]})
    assert "'json' is disallowed" in error_of(site.compile(mods=["s"]))


@pytest.mark.parametrize("path", ["{root}/master", "../master", "x/../../master"])
def test_an_sls_imports_from_the_file_server_alone(site, path):
    site.write({"salt/x/y": "", "salt/s.sls": f"{{% import_text '{path.format(root=site.root)}' as t %}}"})
    assert "Jinja error" in error_of(site.compile(mods=["s"]))
    assert "not on the file server" in error_of(site.evaluate(f"salt.slsutil.renderer('{site.root}/master')"))


EVERYTHING = """[opts, pillar, show_full_context(),
    salt.config.items(), salt.config.option('*', wildcard=True),
    salt.config.get('engines'), salt.config.get('master'), salt.config.get('pki_dir'),
    salt.config.get('engines', merge='recurse')] | string"""


def test_no_login_and_no_option_of_salts_can_be_read(site):
    site.write({"pillar/top.sls": "base: {'*': [p]}", "pillar/p.sls": f"p: {{{{ {EVERYTHING} | tojson }}}}"})
    for seen in (site.evaluate(EVERYTHING), str(site.pillar())):
        assert "ntp" in seen
        for hidden in (PASSWORD, "-secret", "vcenters", "pki", "the_master"):
            assert hidden not in seen


def test_pillar_opts_gives_the_custom_keys_alone(site):
    assert site.pillar()["master"] == {"site": {"ntp": ["a"], "both": "site"}}


def test_pillar_resolves_an_sdb_value_of_site_data(tmp_path, monkeypatch):
    monkeypatch.setenv("SITE_WORD", "found")
    files = {"pillar/top.sls": "base: {'*': [p]}", "pillar/p.sls": "p: {{ salt.config.get('word') }}"}
    master = {"word": "sdb://my_sdb/SITE_WORD", "my_sdb": {"driver": "env"}}
    assert Site(tmp_path, files, master).pillar() == {"p": "found"}


def test_python_pillar_does_not_see_the_engines_block(tmp_path):
    files = {
        "pillar/top.sls": "base: {'*': [p]}",
        "pillar/p.sls": "#!py\nrun = lambda: {'e': __opts__['engines']}",
    }
    assert Site(tmp_path, files).pillar() == {"e": []}


@pytest.mark.parametrize(
    ("args", "kwargs", "wanted"),
    [
        (["id"], {}, "esx0001.lab.test"),
        (["os"], {}, "ESXi"),
        (["site:both"], {}, "pillar"),
        (["site:both"], {"omit_pillar": True}, "site"),
        (["site|ntp|0"], {"delimiter": "|", "__pub_jid": "1"}, "a"),
        (["site"], {"merge": "recurse"}, {"ntp": ["a"], "both": "pillar"}),
        (["site"], {"merge": "overwrite"}, {"both": "pillar"}),
        (["uri"], {}, "sdb://my_sdb/HOME"),
        (["engines"], {}, ""),
        (["file_roots", "fallback"], {}, "fallback"),
    ],
)
def test_config_get_reads_options_grains_pillar_and_site_data_in_that_order(site, args, kwargs, wanted):
    blob = salt.payload.dumps({"os": "x", "site": {"both": "pillar"}, "uri": "sdb://my_sdb/HOME"})
    assert site.call("config_get", pillar=blob, args=args, kwargs=kwargs) == wanted


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"pillar/p.sls": "a: {{ nothing }}"}, "Rendering SLS 'p' failed"),
        ({"pillar/p.sls": "#!nonesuch\na: 1"}, "Rendering SLS 'p' failed"),
        ({}, "Specified SLS 'p'"),
        ({"pillar/top.sls": "{% if %}"}, "Top file failed"),
        ({"pillar/top.sls": "base: {x: [{match: odd}, p]}"}, "matcher 'odd'"),
    ],
)
def test_a_pillar_that_does_not_render_is_reported_and_stops_the_states(tmp_path, files, cause):
    site = Site(tmp_path, {"pillar/top.sls": "base: {'*': [p]}", "salt/s.sls": "a: test.nop", **files})
    assert cause in error_of(site.call("pillar"))
    errors = site.compile(mods=["s"])["errors"]
    assert errors[0] == "Pillar failed to render with the following messages:"
    assert cause in errors[1]


@pytest.mark.parametrize("top", ["{% if %}", "base: [", "base: [s]", "- base", "base: {'*': 5}", "base:"])
def test_a_broken_top_file_is_an_error_and_not_an_empty_highstate(tmp_path, top):
    assert "top" in error_of(Site(tmp_path, {"salt/top.sls": top}).compile()).lower()


@pytest.mark.parametrize(
    "sls", ["5: test.nop", "a: {test.nop: [{names: 5}]}", "extend: {a: {}}", "include: [5]"]
)
def test_a_malformed_declaration_is_an_error(site, sls):
    site.write({"salt/s.sls": sls})
    assert site.compile(mods=["s"])["errors"]


def test_a_template_that_loops_ends_at_the_limit_and_the_next_call_works(tmp_path):
    files = {"salt/loop.sls": LOOP, "pillar/top.sls": LOOP, "salt/fine.sls": "fine: test.nop"}
    site = Site(tmp_path, files, options={"Compile_Timeout": "1"})
    blob = salt.payload.dumps({})
    for op in ("pillar", "compile"):
        with pytest.raises(CompilerError, match=r"limit of 1 s.*compile_timeout"):
            site.call(op, pillar=blob, mods=["loop"])
    assert site.names(mods=["fine"], pillar=blob) == ["fine"]


def test_after_two_overruns_the_rest_of_that_epoch_gets_a_short_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("saltext.halosphere.compiler._SHORT_LIMIT", 0.01)
    site = Site(tmp_path, {"pillar/top.sls": LOOP}, options={"compile_timeout": 0.1})
    cut = []
    for epoch in (1, 1, 1, 2):
        with pytest.raises(CompilerError) as raised:
            site.call("pillar", epoch=epoch)
        cut.append("cut to 0.01 s" in str(raised.value))
    assert cut == [False, False, True, False]


def test_a_call_that_cannot_be_interrupted_ends_the_process():
    program = (
        "import runpy, sys\n"
        "limit = runpy.run_path(sys.argv[1])['time_limit']\n"
        "limit.__wrapped__.__globals__['GRACE'] = 0.1\n"
        "with limit(0.1):\n"
        "    sum(range(10**15))\n"
    )
    path = os.path.join(os.path.dirname(sys.modules[Memo.__module__].__file__), "limit.py")
    ended = subprocess.run(
        [sys.executable, "-c", program, path], capture_output=True, timeout=60, check=False
    )
    assert (ended.returncode, ended.stderr[:7]) == (1, b"Timeout")


def test_the_memo_forgets_the_oldest_results_to_stay_within_its_size():
    memo = Memo(max_bytes=10_000)
    for number in range(100):
        memo.get(number, lambda: "x" * 1000)
    assert memo.size <= 10_000
    assert memo.get(99, lambda: "again") == "x" * 1000
    assert memo.get(0, lambda: "again") == "again"


def test_one_hosts_error_is_not_anothers(site):
    site.write({"salt/s.sls": "{{ {'8.0.2': 'fine'}[grains.osrelease] }}: test.nop"})
    assert "7.0.3" in error_of(site.compile(host(2), mods=["s"], epoch=0))
    assert site.names(host(1), mods=["s"], epoch=0) == ["fine"]
