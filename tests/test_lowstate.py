"""What queries by state answer, on one real master with three real minions. The tests run in order."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
import salt.loader

from saltext.halosphere.binary import find as find_binary
from saltext.halosphere.demo.lab import wait_until
from saltext.halosphere.demo.processes import environment
from support import trees
from support.lowstate import (
    ALL,
    PREFIXES,
    SECRET,
    STATES,
    WEB,
    ask,
    find,
    held,
    jobs,
    mark,
    refresh,
    start,
)


@pytest.fixture(scope="module")
def master():
    with start() as master:
        yield master


def shell(master, script, stdin=""):
    folder = find_binary().parent
    env = environment() | {"SALT_CONFIG_DIR": str(master.config_dir)}
    env["PATH"] += f":{folder}"
    return subprocess.run(["sh", "-c", script], env=env, input=stdin, capture_output=True, text=True)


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
