"""The user's grains providers."""

import pytest

from saltext.halosphere.compiler import providers
from test_compiler_support import Site, host

GOOD = "\ndef good(grains):\n    return {'moid': grains['vsphere']['moid']}\n"


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    yield site
    site.compiler.close()


def run(site, number=1):
    return {result.pop("name"): result for result in site.call("grains", host(number))["providers"]}


def test_without_providers_the_revision_is_empty(site):
    assert run(site) == {}
    assert site.revision()["grains"] == ""


def test_public_functions_run_in_order_each_on_its_own_copy_of_the_grains(tmp_path):
    files = {
        "salt/_grains_vsphere/b.py": """
            from textwrap import dedent
            def _private(grains): return {"no": 1}
            def second(grains):
                print("noise")
                return {"os": grains.pop("os")}
            def first(grains): return {"os": grains["os"]}
        """,
        "salt/_grains_vsphere/a.py": "\ufeff" + GOOD.replace("\n", "\r\n"),
        "own.py": GOOD,
    }
    site = Site(
        tmp_path, files, options={"Grains_Providers": [str(tmp_path / "own.py"), str(tmp_path / "gone.py")]}
    )
    for number in (1, 2):
        results = run(site, number)
        assert list(results) == ["a.good", "b.second", "b.first", "own.good", "gone"]
        assert results["a.good"] == results["own.good"] == {"grains": {"moid": f"host-{number}"}}
        assert results["b.first"] == results["b.second"] == {"grains": {"os": "ESXi"}}
        assert "gone.py cannot be read" in results["gone"]["error"]
    site.compiler.close()


def test_an_edit_changes_the_revision_and_is_used_at_once(site):
    site.write({"salt/_grains_vsphere/p.py": "def broken(:"})
    before = site.revision()["grains"]
    assert "p.py does not load: SyntaxError" in run(site)["p"]["error"]
    site.write({"salt/_grains_vsphere/p.py": GOOD})
    assert site.revision()["grains"] not in ("", before)
    assert run(site) == {"p.good": {"grains": {"moid": "host-1"}}}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("raise ValueError('no rack')", "ValueError: no rack"),
        ("raise SystemExit", "SystemExit"),
        ("__import__('os')._exit(3)", "ended its process"),
        ("return ['a']", "must return a dict"),
        ("return {1: 2}", "must be text"),
        ("return {'a': object()}", "not JSON serializable"),
        ("return {'a': float('nan')}", "Out of range"),
        ("return {'a': 'x' * 100_000}", "larger than 64 KiB"),
        ("return {'a': eval('[' * 40 + ']' * 40)}", "nested more than 32 deep"),
    ],
)
def test_a_bad_provider_costs_only_its_own_grains(site, body, cause):
    site.write({"salt/_grains_vsphere/p.py": f"def bad(grains):\n    {body}\n{GOOD}"})
    results = run(site)
    assert cause in results["p.bad"]["error"]
    assert results["p.good"] == {"grains": {"moid": "host-1"}}


def test_a_provider_that_hangs_is_soon_left_out(site, monkeypatch):
    monkeypatch.setattr(providers, "CALL_LIMIT", 0.5)
    calls = site.root / "calls"
    hang = f"def hang(grains):\n    with open('{calls}', 'a') as f: f.write('x')\n    sum(range(10**15))\n"
    site.write({"salt/_grains_vsphere/p.py": hang + GOOD})
    for number in range(20):
        results = run(site, number)
        assert "0.5 s" in results["p.hang"]["error"]
        assert results["p.good"] == {"grains": {"moid": f"host-{number}"}}
    assert len(calls.read_text()) == providers.STRIKES
