"""Targeting by state, on one real master with three real minions. The tests run in order."""

import json
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import pytest
import salt.loader

from saltext.halosphere import control
from saltext.halosphere.binary import find as find_binary
from saltext.halosphere.demo.lab import Master, Minion, wait_until
from saltext.halosphere.demo.processes import environment
from support import trees
from support.vsphere import Simulator

ROLES = {"db1": "db", "web1": "web", "web2": "web"}
ALL, WEB = sorted(ROLES), ["web1", "web2"]
SECRET = "hunter2-correct-horse"
PREFIXES = {"sls": "SLS", "ids": "ID", "functions": "STATE", "names": "NAME"}

STATES = {
    "top.sls": """
        base:
          '[wd]*': [common]
          'esx*': [role.esxi]
          'web*': [role.web]
          'web2': [tuning]
          'db1': [postgres]
        """,
    "common.sls": """
        motd-{{ grains.id }}: test.nop
        account-{{ pillar.account }}:
          test.nop:
            - name: {{ salt.pillar.get('account') }}
        gate:
          test.configurable_test_state:
            - result: {{ not salt.file.file_exists(opts.root_dir ~ '/fail') }}
            - changes: false
            - order: 1
            - failhard: true
        packages:
          test.succeed_without_changes:
            - names: [vim, curl]
        {% if grains.role == 'db' %}
        include: [tls]
        {% endif %}
        """,
    "role/web.sls": "include: [bundle]",
    "bundle.sls": "include: [apache]",
    "apache/init.sls": """
        {% from 'apache/map.jinja' import port %}
        include: [tls, .site, .harden]
        apache-pkgs:
          test.succeed_with_changes:
            - name: apache2
        listen-{{ port }}:
          test.succeed_without_changes:
            - watch: [apache-pkgs]
        drain:
          test.nop:
            - prereq: [site]
        """,
    "apache/map.jinja": "{% set port = 443 if grains.id == 'web1' else 80 %}",
    "apache/site.sls": f"""
        site:
          file.managed:
            - name: {{{{ opts.root_dir }}}}/site.conf
            - contents: {SECRET}
        """,
    "apache/harden.sls": "extend: {certificate: {test.show_notification: [{text: hardened}]}}",
    "tls.sls": """
        certificate:
          test.show_notification:
            - name: /etc/ssl/site.pem
            - text: renewed
        """,
    "tuning.sls": """
        extend:
          apache-pkgs:
            test.succeed_with_changes:
              - name: apache2-tuned
        """,
    "postgres.sls": "postgres-pkgs: test.nop",
    "role/esxi.sls": "include: [lockout]",
    "lockout.sls": """
        lock out:
          vmware_esxi.advanced_config_present:
            - name: Security.AccountLockFailures
            - value: 3
        """,
    "debug.sls": "strace: test.nop",
}
ORCHESTRATION = """
    echo:
      salt.function:
        - name: test.echo
        - arg: [x]
        - tgt: {{ salt.saltutil.runner('lowstate.find', arg=['ID@apache-pkgs']) | tojson }}
        - tgt_type: list
    """


@pytest.fixture(scope="module")
def master():
    with ExitStack() as stack:
        master = Master(engine={"backfill": False})
        for path, text in STATES.items():
            master.write_state(path, text)
        master.write_pillar("top.sls", "base: {'*': [site]}")
        master.write_pillar("site.sls", "account: deploy-{{ grains.get('role') }}")
        master.config["file_roots"]["orch"] = [str(master.write("orch/echo.sls", ORCHESTRATION).parent)]
        master.config["file_roots"]["dev"] = [str(master.root / "dev")]
        stack.enter_context(master)
        master.minions = {
            id: stack.enter_context(Minion(master, id, {"grains": {"role": role}}))
            for id, role in ROLES.items()
        }
        master.wait_ready()
        wait_until(lambda: ask(master, "index")["accepted"] == 3)
        master.unseen = master.halosphere("find", "--json", "SLS@*")
        refresh(master)
        yield master
        stop_minions(master)


def stop_minions(master):
    with ThreadPoolExecutor() as pool:
        list(pool.map(Minion.stop, master.minions.values()))


@pytest.fixture(scope="module")
def vcenter(binary):
    with Simulator(binary, "--hosts", 1) as vcenter:
        yield vcenter


def ask(master, command, **args):
    return control.ask(master.config, command, **args)


def find(master, query, **args):
    return ask(master, "find", query=query, **args)["ids"]


def held(master, id):
    entry = ask(master, "index_show", id=id)
    return {key: set(entry[key]) for key in PREFIXES}


def status(master, id):
    return ask(master, "index_show", id=id)["status"]


def refresh(master, *args):
    done = master.halosphere("index", "refresh", *args)
    assert done.returncode == 0, done.stdout + done.stderr


def returned(master, id, **fields):
    """Puts a return on the bus, for what a real minion cannot be made to send at will."""
    jid = "20260101000000000001"
    event = {"cmd": "_return", "id": id, "jid": jid, "fun": "state.highstate", "fun_args": [], "retcode": 0}
    master.client.event.fire_event(event | fields, f"salt/job/{jid}/ret/{id}")


def result(sls, id):
    return {f"test_|-{id}_|-{id}_|-nop": {"__sls__": sls, "__id__": id, "name": id, "result": True}}


def accept(master, *ids):
    folder = Path(master.config["pki_dir"], "minions")
    for id in ids:
        master.write(folder / id, (folder / "web1").read_text())
    master.client.event.fire_event({"act": "accept", "id": ids[0], "result": True}, "salt/key")
    wait_until(lambda: ask(master, "index")["accepted"] == 3 + len(ids))


def delete(master, glob):
    assert master.key("-y", "--rotate-aes-key=False", "-d", glob).returncode == 0
    wait_until(lambda: ask(master, "index")["accepted"] == 3)


def mark(master, id, name):
    """Returns when the engine has read all that came before on the bus."""
    returned(master, id, fun="state.sls", fun_args=[name], **{"return": result(name, name)})
    wait_until(lambda: find(master, f"SLS@{name}", source="all"))


def schedule(master, id, fun, **kwargs):
    job = {"function": fun, "job_kwargs": kwargs, "days": 1}
    with master.events() as events:
        for verb, options in [("add", job), ("run_job", None)]:
            master.cmd(id, f"schedule.{verb}", [fun], options)
        events.wait(f"salt/job/*/ret/{id}", lambda ret: ret.get("schedule") == fun)
    # A scheduled job returns before it ends, and until then the minion refuses other state jobs.
    wait_until(lambda: not master.cmd(id, "saltutil.is_running", [fun])[id]["ret"])
    # Or it would run again whenever the minion starts.
    assert master.cmd(id, "schedule.delete", [fun])[id]["ret"]["result"]


def shell(master, script, stdin=""):
    folder = find_binary().parent
    env = environment() | {"SALT_CONFIG_DIR": str(master.config_dir)}
    env["PATH"] += f":{folder}"
    return subprocess.run(["sh", "-c", script], env=env, input=stdin, capture_output=True, text=True)


def jobs(events, fun):
    events.sync()
    return [event.data for event in events.seen("salt/job/*/new", lambda job: job["fun"] == fun)]


@pytest.mark.every_salt
def test_every_answer_equals_the_one_worked_out_from_show_lowstate(master):
    read_by_the_engine = {id: held(master, id) for id in ALL}
    expected = {}
    for id, reply in master.cmd("*", "state.show_lowstate").items():
        chunks = reply["ret"]
        expected[id] = {
            "sls": {chunk["__sls__"] for chunk in chunks},
            "ids": {chunk["__id__"] for chunk in chunks},
            "functions": {f"{chunk['state']}.{chunk['fun']}" for chunk in chunks},
            "names": {chunk["name"] for chunk in chunks},
        }
    assert "apache2-tuned" in expected["web2"]["names"] - expected["web1"]["names"]
    assert "deploy-db" in expected["db1"]["names"]
    # These hold no state of their own, so no chunk has them as its `__sls__`.
    expected["web2"]["sls"].add("tuning")
    for id in WEB:
        expected[id]["sls"] |= {"apache.harden", "role.web", "bundle"}
    assert read_by_the_engine == expected

    assert all(reply["retcode"] == 0 for reply in master.cmd("*", "state.apply").values())
    mark(master, "db1", "after-highstate")
    assert ask(master, "index")["current"] == 3
    for (key, prefix), field in zip(PREFIXES.items(), ["sls", "id", "state", "name"], strict=True):
        terms = set().union(*(entry[key] for entry in expected.values()))
        holders = {term: [id for id in ALL if term in expected[id][key]] for term in terms}
        assert {term: find(master, f"{prefix}@{term}") for term in terms} == holders
        counts = json.loads(master.halosphere("index", "counts", field, "--json").stdout)
        assert counts == {term: len(ids) for term, ids in holders.items()}
    assert master.halosphere("find", "--strict", "SLS@tls").stdout.split() == ALL


def test_minions_never_seen_are_named_and_not_read_while_the_backfill_is_off(master):
    answer = json.loads(master.unseen.stdout)
    assert (master.unseen.returncode, answer["ids"], sorted(answer["unvouched"])) == (1, [], ALL)
    assert "cannot vouch for db1, web1, web2" in master.unseen.stderr


@pytest.mark.parametrize(
    ("args", "ids"),
    [
        (["SLS@tls and G@role:db"], ["db1"]),
        (["SLS@apache.* and not ID@listen-443"], ["web2"]),
        (["( NAME@/etc/ssl/* and web1 ) or STATE@pkg.* or SLS@postgres"], ["db1", "web1"]),
        (["-T", "apache"], WEB),
        (["-T", "postgres-pkgs"], ["db1"]),
        (["SLS@apach"], []),
    ],
)
def test_states_combine_with_compound_targets(master, args, ids):
    done = master.halosphere("find", *args)
    assert (done.stdout.split(), done.returncode) == (ids, 0 if ids else 1)


def test_a_malformed_query_gets_an_error_that_points_at_the_place(master):
    done = master.halosphere("find", "SLS@apache and or web*")
    *_, query, caret = done.stderr.splitlines()
    assert (done.returncode, done.stdout, query[caret.index("^") :]) == (2, "", "or web*")


def test_only_names_are_kept(master):
    master.cmd("web1", "state.show_lowstate")
    master.write_state("postgres.sls", f"enrol: {{test.nop: [name: enrol {SECRET}, no_log: true]}}")
    for fun in ("state.apply", "state.show_highstate", "state.show_lowstate"):
        master.cmd("db1", fun)
        mark(master, "db1", f"after-{fun}")
        assert (find(master, "ID@enrol"), find(master, "NAME@enrol*")) == (["db1"], [])
    master.write_state("postgres.sls", STATES["postgres.sls"])
    refresh(master, "--all")
    mark(master, "web1", "after-secret")
    shown = master.halosphere("index", "show", "web1").stdout
    assert "  apache.site\n" in shown and SECRET not in shown
    files = list(Path(master.config["pki_dir"], "halosphere").iterdir())
    wait_until(lambda: any(b"after-secret" in file.read_bytes() for file in files))
    assert not any(SECRET.encode() in file.read_bytes() for file in files)


@pytest.mark.parametrize(
    ("paths", "ids"),
    [
        ("salt/tls.sls\n", ALL),
        ("salt/apache/init.sls\r\n", WEB),
        ("salt/apache/map.jinja\n", WEB),
        ("salt/tuning.sls\nsalt/postgres.sls\n", ["db1", "web2"]),
        ("salt/top.sls\n", ALL),
        ("", []),
    ],
)
def test_a_changed_file_reaches_those_who_have_it(master, paths, ids):
    assert shell(master, "halosphere find --files - --root salt", paths).stdout.split() == ids


def test_a_file_that_cannot_be_placed_fails_strict(master):
    done = shell(master, "halosphere find --files - --strict", "tls.sls\nmacros.jinja\n")
    assert (done.returncode, done.stdout) == (1, "") and "macros.jinja" in done.stderr


def test_halosphere_salt_passes_on_flags_output_and_exit_code(master):
    done = master.halosphere("salt", "--out=json", "-T", "apache", "test.arg", "-s", "a b", "k=1", "--", "-T")
    assert done.returncode == 0, done.stderr
    assert {id: ret["args"] for id, ret in json.loads(done.stdout).items()} == {
        id: ["a b", "-T"] for id in WEB
    }
    done = master.halosphere("salt", "-C", "SLS@tls and db*", "test.retcode", "3", "--out", "json")
    assert (done.returncode, json.loads(done.stdout)) == (1, {"db1": True})


def test_stock_salt_takes_the_list_and_no_match_sends_nothing(master):
    done = shell(master, 'salt -L "$(halosphere find --list SLS@apache)" test.ping --out=json -s')
    assert json.loads(done.stdout) == dict.fromkeys(WEB, True)
    with master.events() as events:
        done = master.halosphere("salt", "-T", "nginx", "test.echo", "x")
        assert done.returncode == 2 and "no minion matches" in done.stderr
        assert shell(master, 'salt -L "$(halosphere find --list SLS@nginx)" test.echo x').returncode != 0
        assert jobs(events, "test.echo") == []


def test_the_runner_feeds_orchestration(master):
    with master.events() as events:
        done = master.run("state.orchestrate", "echo", "saltenv=orch")
        assert done.returncode == 0, done.stdout
        assert [job["tgt"] for job in jobs(events, "test.echo")] == [WEB]
    done = master.run("lowstate.find", "SLS@apache and")
    assert done.returncode != 0 and "^" in done.stdout


def test_the_runners_answer_as_the_commands_do(master):
    runners = salt.loader.runner(master.opts())
    for function, args, command in [
        ("lowstate.show", ["db1"], "index show db1"),
        ("lowstate.counts", ["STATE"], "index counts state"),
        ("lowstate.find", ["SLS@tls", "all", "true", True], "find SLS@tls --source all"),
        ("halosphere.inventory", [], "inventory"),
    ]:
        answers = runners[function](*args), json.loads(master.halosphere(*command.split(), "--json").stdout)
        # A second may pass between the two.
        by_runner, by_command = (it | {"age_seconds": 0} if "age_seconds" in it else it for it in answers)
        assert by_runner == by_command
    assert runners["lowstate.files"]("s/postgres.sls,s/tuning.sls", root="s") == ["db1", "web2"]
    assert runners["halosphere.status"]()["ready"]
    assert runners["lowstate.refresh"]([]) == {"queued": 0}
    assert runners["lowstate.status"]()["current"] == 3


def test_a_partial_run_never_shrinks_an_entry_and_what_was_applied_by_hand_is_kept_apart(master):
    before = held(master, "web1")
    master.cmd("web1", "state.sls", ["tls"])
    ran = master.cmd("web1", "state.highstate", kwarg={"exclude": "common"})["web1"]["ret"]
    assert {state["__sls__"] for state in ran.values()} == {"apache", "apache.site", "tls"}
    schedule(master, "web1", "state.highstate", exclude="common")
    master.cmd("web1", "state.apply", ["debug"])
    wait_until(lambda: find(master, "ID@strace", source="manual"))
    assert held(master, "web1") == before
    assert master.halosphere("find", "-T", "debug").stdout == ""
    assert master.halosphere("find", "-T", "debug", "--source", "manual").stdout == "web1\n"
    assert find(master, "SLS@tls", source="manual") == []
    assert status(master, "web1") == "current"


def test_a_run_cut_short_by_failhard_never_shrinks_an_entry(master):
    before = held(master, "db1")
    failing = master.minions["db1"].write("fail", "")
    assert list(master.cmd("db1", "state.apply")["db1"]["ret"]) == [
        "test_|-gate_|-gate_|-configurable_test_state"
    ]
    mark(master, "db1", "after-failhard")
    assert held(master, "db1") == before
    failing.unlink()
    refresh(master)


def test_a_trimmed_return_keeps_the_entry_and_makes_every_way_in_doubt_it(master):
    before = held(master, "web2")
    returned(master, "web2", **{"return": "VALUE_TRIMMED"})
    wait_until(lambda: status(master, "web2") == "stale")
    assert held(master, "web2") == before
    done = master.halosphere("find", "SLS@apache")
    assert (done.returncode, done.stdout.split()) == (0, WEB) and "cannot vouch for web2" in done.stderr
    done = master.halosphere("find", "--strict", "--list", "SLS@apache")
    assert (done.returncode, done.stdout) == (1, "")
    assert re.search(r"web2 +stale", master.halosphere("index", "--minions").stdout)
    with master.events() as events:
        assert master.halosphere("salt", "--strict", "-T", "apache", "test.echo", "x").returncode == 2
        assert jobs(events, "test.echo") == []
    done = master.run("lowstate.find", "SLS@apache", "strict=True")
    assert done.returncode != 0 and "cannot vouch for web2" in done.stdout
    refresh(master)


def test_more_matches_than_fit_in_an_argument_get_the_job_and_deleted_keys_leave_the_index(master):
    ids = [f"{'x' * 200}{number:03}" for number in range(700)]
    accept(master, *ids)
    for id in ids:
        returned(master, id, **{"return": result("postgres", "postgres-pkgs")})
    wait_until(lambda: len(find(master, "SLS@postgres")) == 701)
    with master.events() as events:
        done = master.halosphere("salt", "-T", "postgres", "--async", "test.echo", "many")
        assert done.returncode == 0, done.stderr
        assert jobs(events, "test.echo")[0]["tgt"] == ["db1", *ids]
        events.wait("salt/job/*/ret/db1", lambda ret: ret["return"] == "many")
    delete(master, "xx*")
    assert find(master, "SLS@postgres") == ["db1"]


def test_a_failed_compile_keeps_the_entry_and_each_kind_of_full_return_replaces_it(master):
    before = held(master, "db1")
    master.write_state("postgres.sls", "{{ broken")
    assert master.cmd("db1", "state.apply")["db1"]["retcode"] != 0
    mark(master, "db1", "after-failure")
    assert (status(master, "db1"), held(master, "db1")) == ("stale", before)
    done = master.halosphere("index", "refresh", "db1")
    assert done.returncode == 1 and re.search("db1 +stale", done.stdout)

    ways = [(master.cmd, "state.show_highstate"), (master.cmd, "state.show_lowstate")]
    for number, (send, fun) in enumerate(
        [*ways, (master.cmd, "state.apply"), (partial(schedule, master, test=True), "state.apply")]
    ):
        master.write_state("postgres.sls", f"postgres-{number}: test.nop")
        send("db1", fun)
        wait_until(lambda number=number: find(master, f"ID@postgres-{number}"), what=fun)
        assert held(master, "db1")["ids"] == before["ids"] - {"postgres-pkgs"} | {f"postgres-{number}"}
    master.write_state("postgres.sls", STATES["postgres.sls"])
    refresh(master, "--all")


def test_an_sls_with_no_states_is_not_vouched_for_by_a_run_that_cannot_show_it(master):
    master.write_state("top.sls", STATES["top.sls"].replace("[tuning]", "[common]"))
    master.cmd("web2", "state.apply")
    wait_until(lambda: not find(master, "NAME@apache2-tuned"))
    assert list(ask(master, "find", query="SLS@tuning and web2")["unvouched"]) == ["web2"]
    assert not ask(master, "find", query="SLS@tls and web2")["unvouched"]
    refresh(master, "web2")
    answer = ask(master, "find", query="SLS@tuning and web2")
    assert (answer["ids"], answer["unvouched"]) == ([], {})
    master.write_state("top.sls", STATES["top.sls"])
    refresh(master, "--all")


@contextmanager
def other_tree(master, files):
    """Puts a top file, and files whose names start with `g`, in place of the usual ones."""
    roots = {"base": master.states, "dev": master.root / "dev", "pillar": master.pillar}
    for (saltenv, path), text in files.items():
        master.write(roots[saltenv] / path, text)
    try:
        yield
    finally:
        for path in [path for root in roots.values() for path in root.glob("g*")]:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        master.write_state("top.sls", STATES["top.sls"])
        master.write_pillar("top.sls", "base: {'*': [site]}")


@pytest.mark.every_salt
def test_on_a_generated_tree_every_answer_is_what_minions_load_or_is_unvouched(master):
    files = trees.generate(seed=1, formulas=10)
    paths = sorted({path for _, path in files} - {"top.sls"})

    def check(path, **question):
        """Gives those that the answer does not vouch for."""
        answer = ask(master, "find", **question)
        wrong = set(answer["ids"]) ^ {id for id in ALL if path in loaded[id]}
        assert answer["unplaced"] or wrong <= answer["unvouched"].keys() or answer["notes"], (path, answer)
        assert not answer["unplaced"] or not any(path in each for each in loaded.values()), path
        return list(answer["unvouched"])

    def unvouched_by_sls():
        asked = {path: trees.sls_name(path) for path in paths if path.endswith(".sls")}
        return [id for path, name in asked.items() for id in check(path, query=f"SLS@{name}")]

    with other_tree(master, files), master.events() as events:
        loaded = trees.loaded_by(master)
        assert len({frozenset(each) for each in loaded.values()}) == 3
        mark(master, "db1", "after-generated")
        assert ask(master, "index")["current"] == 3
        # A state run alone cannot show everything, and the answers say so.
        assert unvouched_by_sls()
        refresh(master)
        assert unvouched_by_sls() == []
        assert [job for job in jobs(events, "test.try") if job["arg"][0]["module"] == "slsutil.renderer"]
        for path in paths:
            assert not check(path, files=[path]) or not path.endswith(".sls")


@pytest.mark.every_salt
def test_formulas_that_only_include_are_found_under_any_spelling_and_so_are_their_files(master):
    files = {
        "top.sls": "base: {'web*': ['g-roles.*'], db1: [g-sql/server, g-sql.init]}",
        "g-roles/one.sls": "include: [g-web]",
        "g-roles/two.sls": "include: [g-web]\nexclude: [sls: g-web.old]",
        "g-web/init.sls": "include: [.config, .old]",
        "g-web/old.sls": "old: test.nop",
        "g-web/config.sls": """
            {% import 'g-lib/macros.jinja' as lib %}
            config: {file.managed: [source: 'salt://g-files/{{ grains.id }}.conf?saltenv=base']}
            """,
        "g-lib/macros.jinja": "",
        "g-files/web1.conf": "{% include 'g-lib/header.txt' %}",
        "g-files/web2.conf": "",
        "g-lib/header.txt": "",
        "g-files/schema/a.sql": "",
        "g-sql/init.sls": "",
        "g-sql/server.sls": "schema: {file.recurse: [source: 'salt://g-files/schema/']}",
    }
    pillar = {
        "top.sls": "base: {'*': [site], 'G@role:web': [g-web]}",
        "g-web/init.sls": "{% if grains.id == 'web2' %}include: [g-tuning]{% endif %}",
        "g-tuning.sls": "{% import_yaml 'g-sizes.yaml' as sizes %}",
        "g-sizes.yaml": "{}",
    }
    files = {("base", path): text for path, text in files.items()}
    with other_tree(master, files | {("pillar", path): text for path, text in pillar.items()}):
        refresh(master, "--all")
        for query, ids in {
            "SLS@g-web": WEB,
            "not SLS@g-web": ["db1"],
            "SLS@g-roles.two and SLS@g-web.old": WEB,
            "SLS@g-sql.server and SLS@g-sql": ["db1"],
            "SLS@g-sql/server and SLS@g-sql.init": ["db1"],
        }.items():
            assert master.halosphere("find", "--strict", query).stdout.split() == ids, query
        for path, ids in {
            "states/g-lib/macros.jinja": WEB,
            "states/g-files/web2.conf": ["web2"],
            "states/g-lib/header.txt": ["web1"],
            "states/g-files/schema/new.sql": ["db1"],
            "states/g-web/init.sls": WEB,
            "pillar/g-web/init.sls": WEB,
            "pillar/g-sizes.yaml": ["web2"],
            str(master.pillar / "top.sls"): ALL,
        }.items():
            assert shell(master, "halosphere find --files - --strict", path).stdout.split() == ids, path
        asked = shell(master, "halosphere find --files - --strict --pillar-root p", "p/g-tuning.sls")
        assert asked.stdout == "web2\n"

        master.write_pillar("g-web/init.sls", "{{ broken")
        answer = ask(master, "find", files=["pillar/g-tuning.sls"])
        assert list(answer["unvouched"]) == WEB and "pillar does not render" in answer["unvouched"]["web2"]


def test_an_sls_that_only_includes_is_found_when_it_is_applied_by_hand(master):
    with other_tree(master, {("base", "g-tools.sls"): "include: [g-more]", ("base", "g-more.sls"): ""}):
        master.cmd("db1", "state.apply", ["g-tools,debug"])
        assert wait_until(lambda: find(master, "SLS@g-tools and SLS@g-more", source="manual")) == ["db1"]
    refresh(master, "--all")


def test_a_key_is_unvouched_from_the_moment_that_it_is_accepted(master):
    """As under `auto_accept`, the key appears with no `salt/key` event."""
    folder = Path(master.config["pki_dir"], "minions")
    master.write(folder / "web3", (folder / "web1").read_text())
    done = master.halosphere("find", "--strict", "SLS@apache")
    assert (done.returncode, done.stdout) == (1, "") and "cannot vouch for web3:" in done.stderr
    delete(master, "web3")


def test_reading_never_makes_a_state_run_fail_in_either_order(master):
    """A template and a state each wait at a gate, so that the two jobs overlap for certain."""
    gate = master.root / "gate"
    wait = f"touch {gate}.reached; while [ -e {gate} ]; do sleep 0.1; done"

    def hold(text):
        gate.with_suffix(".reached").unlink(missing_ok=True)
        gate.touch()
        master.write_state("postgres.sls", text)

    with master.events() as events:
        hold(f"{{% do salt.cmd.shell('{wait}') %}}\nread-first: test.nop")
        ask(master, "index_refresh", ids=["db1"])
        wait_until(gate.with_suffix(".reached").exists)
        reply = master.cmd("db1", "state.apply", ["debug"])["db1"]
        gate.unlink()
        assert reply["retcode"] == 0, reply
        wait_until(lambda: not ask(master, "index")["refreshing"])
        assert find(master, "ID@read-first") == ["db1"]

        hold(f"run-first:\n  cmd.run:\n    - name: '{wait}'")
        jid = master.client.cmd_async("db1", "state.apply")
        wait_until(gate.with_suffix(".reached").exists)
        done = master.halosphere("index", "refresh", "db1")
        assert done.returncode == 1 and "the last try to read it failed" in done.stdout
        gate.unlink()
        assert events.wait(f"salt/job/{jid}/ret/db1").data["retcode"] == 0
        wait_until(lambda: not ask(master, "index")["refreshing"])
        assert wait_until(lambda: find(master, "ID@run-first")) == ["db1"]
    master.write_state("postgres.sls", STATES["postgres.sls"])
    refresh(master, "--all")


def test_the_index_survives_a_restart_and_the_backfill_follows_a_change_to_the_states(master, vcenter):
    master.cmd("web1", "state.apply", ["debug"])
    wait_until(lambda: "web1" in find(master, "SLS@debug", source="manual"))
    before = {id: held(master, id) for id in ALL}
    stop_minions(master)
    master.config["engines"] = [{"halosphere": {"vcenters": {"vc1": vcenter.config()}, "kinds": ["esxi"]}}]
    master.restart()
    master.wait_ready()
    assert {id: held(master, id) for id in ALL} == before
    assert "web1" in find(master, "SLS@debug", source="manual")

    def jobs():
        return json.loads(master.run("jobs.list_jobs", "--out=json").stdout)

    earlier = jobs()
    master.minions["db1"].start()
    master.write_state("postgres.sls", "rotated: test.nop")
    wait_until(lambda: find(master, "ID@rotated") == ["db1"] and status(master, "db1") == "current")
    wait_until(lambda: list(ask(master, "find", query="ID@rotated")["unvouched"]) == WEB)
    new = [job for jid, job in jobs().items() if jid not in earlier]
    # A verdict on a host is in the job cache too, as a job that was never sent.
    new = [job for job in new if job["User"] != "halosphere" and not job["Function"].startswith("runner.")]
    assert {job["Function"] for job in new} == {"test.try"}, new
    sent = {job["Arguments"][0]["module"] for job in new}
    assert sent == {f"state.show_{what}" for what in ("top", "highstate", "lowstate")}


def test_simulated_vsphere_objects_are_targets_beside_minions(master, vcenter):
    host = "esx0001.lab.test"
    assert wait_until(lambda: find(master, "SLS@role.esxi and ID@lock?out and G@os:ESXi")) == [host]
    done = master.halosphere("salt", "-C", "SLS@lockout or SLS@postgres", "test.ping", "-s", "--out=json")
    assert json.loads(done.stdout) == {"db1": True, host: True}
