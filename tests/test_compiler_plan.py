"""The compiler's half of a plan: which files stand for which, and what objects may share."""

import subprocess
from pathlib import Path

import pytest

from saltext.halosphere.compiler import CompilerError
from saltext.halosphere.compiler.renderers import Renderers
from test_compiler_sources import fetch_as_the_master, needs_git
from test_compiler_support import Site, host, wire

pytestmark = pytest.mark.every_salt

HOSTS = [host(number) for number in range(1, 8)]
TOP = "base: {'*': [s]}"


def plan(site, hosts=HOSTS, **args):
    """What was prepared, and for each host `None` or its low chunks today and as planned."""
    prepared = wire(site.compiler.handle("plan_prepare", args))
    left = [{"object": target, "pillar": site.call("pillar", target)["pillar"]} for target in hosts]
    found = []
    while left:
        answer = site.compiler.handle("plan_compare", {**prepared, "objects": left})
        sides = [wire(side.get("value", side.get("errors"))) for side in answer["sides"]]
        found += [places and [sides[place] for place in places] for places in answer["objects"]]
        left = left[len(answer["objects"]) :]
    site.compiler.handle("plan_discard", prepared)
    assert not any(Path(site.opts["cachedir"], "halosphere/plans").iterdir())
    return prepared, found


def names(site, **args):
    _, [sides] = plan(site, HOSTS[:1], **args)
    return [[chunk["name"] for chunk in side] for side in sides]


@pytest.fixture(scope="module")
def roads(tmp_path_factory):
    files = {
        "top.sls": "{% do pillar.update({'from_top': grains.id}) if 'top' in pillar %}" + TOP,
        "own.jinja": "{% set who = grains.id %}",
        "own.yaml": "id: {{ grains.id }}",
    }
    both = {f"{tree}/{name}": text for tree in ("salt", "new") for name, text in files.items()}
    return Site(tmp_path_factory.mktemp("roads"), {**both, "pillar/top.sls": "base: {'*': [p]}"})


@pytest.mark.parametrize(
    ("pillar", "road"),
    [
        ("id: {{ grains.id }}", "{{ pillar.id }}"),
        ("top: 1", "{{ salt.pillar.get('from_top') }}"),
        *(
            ("a: 1", road)
            for road in (
                "{{ grains.id }}",
                "{{ grains['vsphere'].cluster }}",
                "{{ grains.get('vsphere', {}).get('moid') }}",
                "{{ grains.get('absent', grains.osrelease) }}",
                "{{ grains.get('absent', {}).get('x', grains.id) }}",
                "{{ grains['os' ~ 'release'] }}",
                "{{ grains.ipv4[0] }}",
                "{{ grains.osrelease.split('.')[0] }}",
                "{{ grains.vsphere['values']() | join }}",
                "{{ grains | traverse('vsphere:moid') }}",
                "{% set g = grains %}{{ g.id }}",
                "{{ grains.id if grains.osrelease == '7.0.3' else grains.vsphere.cluster }}",
                "{{ opts.id }}",
                "{{ show_full_context().grains.id }}",
                "{{ salt.grains.get('id') }}",
                "{{ salt['config.get']('id') }}",
                "{{ salt.get('match.glob')('*2.lab*') }}",
                "{{ salt.network.in_subnet('10.0.1.0/24') }}",
                "{{ ifelse('*2.lab*', 'a', 'b') }}",
                "{{ salt.slsutil.renderer('salt://own.yaml').id }}",
                "{% from 'own.jinja' import who %}{{ who }}",
                "{% import_yaml 'own.yaml' as own %}{{ own.id }}",
            )
        ),
    ],
)
def test_by_every_road_to_a_hosts_own_value_a_plan_equals_its_own_compile(roads, pillar, road):
    sls = f"a:\n  test.nop:\n    - value: x{road}\n"
    roads.write({"pillar/p.sls": pillar, "salt/s.sls": "old: test.nop", "new/s.sls": sls})
    _, found = plan(roads, states=str(roads.root / "new"))
    roads.write({"salt/s.sls": sls})
    wanted = [roads.compile(target)["value"] for target in HOSTS]
    assert [planned for _, planned in found] == wanted
    assert len({chunks[0]["value"] for chunks in wanted}) > 1


def test_alike_hosts_render_once_and_an_edit_that_reaches_none_is_compiled_once(tmp_path, monkeypatch):
    rendered, parse = [], Renderers._parse

    def counting(self, kind, source, sls, *more):
        rendered.append(sls)
        return parse(self, kind, source, sls, *more)

    monkeypatch.setattr(Renderers, "_parse", counting)
    files = {"top.sls": TOP, "s.sls": "{{ grains.vsphere.cluster }}: test.nop", "unused.sls": "a: test.nop"}
    site = Site(
        tmp_path, {f"{tree}/{name}": text for tree in ("salt", "new") for name, text in files.items()}
    )
    site.write({"new/unused.sls": "b: test.nop", "new/.keep": ""})
    prepared, found = plan(site, states=str(tmp_path / "new"))
    assert [(file["path"], file["change"]) for file in prepared["files"]] == [("unused.sls", "changed")]
    assert (found, rendered.count("s")) == ([None] * len(HOSTS), 3)
    assert not site.compiler._shared.templates.compiled


def test_a_folder_stands_for_the_root_that_it_is_most_like(tmp_path):
    files = {"formulas/f.sls": "f: test.nop", "salt/top.sls": "base: {'*': [f, 'more*']}"}
    files |= {"salt/more1.sls": "one: test.nop", "new/top.sls": files["salt/top.sls"]}
    roots = [str(tmp_path / name) for name in ("formulas", "salt")]
    site = Site(tmp_path, {**files, "new/more2.sls": "two: test.nop"}, {"file_roots": {"base": roots}})
    assert names(site, states=str(tmp_path / "new")) == [["f", "one"], ["f", "two"]]


def git(folder, *args):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    return subprocess.run(["git", *identity, *args], cwd=folder, check=True, capture_output=True).stdout


def repository(root):
    """Its branch `next` changes a state and a pillar value."""
    root.mkdir()
    git(root, "init", "-b", "master")
    for branch, word in (("master", "old"), ("next", "new")):
        git(root, "checkout", "-B", branch)
        files = {"salt/top.sls": TOP, "salt/s.sls": word + "-{{ pillar.p }}: test.nop"}
        for name, text in {
            **files,
            "pillar/top.sls": "base: {'*': ['p*']}",
            "pillar/p.sls": f"p: {word}",
        }.items():
            (root / name).parent.mkdir(exist_ok=True)
            (root / name).write_text(text)
        git(root, "add", ".")
        git(root, "commit", "-m", word)
    git(root, "checkout", "master")
    return root


@needs_git
def test_a_ref_of_the_roots_is_planned_with_their_untracked_files_and_changes_no_checkout(tmp_path):
    repo = repository(tmp_path / "repo")
    (repo / "pillar/private.sls").write_text("q: 1")
    roots = {"file_roots": {"base": [f"{repo}/salt"]}, "pillar_roots": {"base": [f"{repo}/pillar"]}}
    site = Site(tmp_path, master=roots)
    assert names(site, git="next") == [["old-old"], ["new-new"]]
    assert [file["path"] for file in plan(site, git="next")[0]["files"]] == ["s.sls", "p.sls"]
    assert git(repo, "status", "--porcelain", "--branch") == b"## master\n?? pillar/private.sls\n"
    for ref in ("nope", "--all"):
        with pytest.raises(CompilerError, match=r"has the ref.*git fetch"):
            plan(site, git=ref)


@needs_git
def test_a_ref_or_a_folder_stands_for_a_remote_of_gitfs_and_of_git_pillar(tmp_path):
    repo = repository(tmp_path / "repo")
    master = {
        "fileserver_backend": ["roots", "gitfs"],
        "gitfs_remotes": [{f"file://{repo}": [{"root": "salt"}]}],
        "gitfs_saltenv_whitelist": ["base"],
        "ext_pillar": [{"git": [{f"master file://{repo}": [{"root": "pillar"}]}]}],
    }
    site = Site(tmp_path, {"new/top.sls": "base: {'*': [t]}", "new/t.sls": "folder: test.nop"}, master)
    fetch_as_the_master(site)
    assert names(site, git="next") == [["old-old"], ["new-new"]]
    assert names(site, states=str(tmp_path / "new")) == [["old-old"], ["folder"]]
    assert site.names() == ["old-old"]
