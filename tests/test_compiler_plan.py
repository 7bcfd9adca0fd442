"""The compiler's half of a plan: which files stand for which."""

import subprocess
from pathlib import Path

import pytest

from saltext.halosphere.compiler import CompilerError
from test_compiler_sources import fetch_as_the_master, needs_git
from test_compiler_support import Site, wire

pytestmark = pytest.mark.every_salt

TOP = "base: {'*': [s]}"


def plan(site, **args):
    """What was prepared, and a host's compile today and as planned."""
    prepared = wire(site.compiler.handle("plan_prepare", args))
    candidate = prepared["candidate"]
    pillar = site.call("pillar", candidate=candidate)["pillar"]
    sides = site.compile(), site.compile(pillar=pillar, candidate=candidate)
    site.compiler.handle("plan_discard", prepared)
    assert not any(Path(site.opts["cachedir"], "halosphere/plans").iterdir())
    return prepared, sides


def names(site, **args):
    return [[chunk["name"] for chunk in side["value"]] for side in plan(site, **args)[1]]


@pytest.mark.parametrize(("edited", "is_touched"), [("unused.sls", False), ("s.sls", True)])
def test_a_compile_says_whether_it_read_a_file_that_differs(tmp_path, edited, is_touched):
    files = {"top.sls": TOP, "s.sls": "{{ grains.vsphere.cluster }}: test.nop", "unused.sls": "a: test.nop"}
    site = Site(
        tmp_path, {f"{tree}/{name}": text for tree in ("salt", "new") for name, text in files.items()}
    )
    site.write({f"new/{edited}": "b: test.nop", "new/.keep": ""})
    prepared, (_, planned) = plan(site, states=str(tmp_path / "new"))
    assert [(file["path"], file["change"]) for file in prepared["files"]] == [(edited, "changed")]
    assert planned["touched"] is is_touched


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
