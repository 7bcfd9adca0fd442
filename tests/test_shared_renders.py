"""A shared render equals a fresh one of each object. The master is real, and vSphere is simulated."""

import itertools
import json
import random

import pytest

from support.baseline import by_id, esx, start
from support.jobs import status, values
from support.vsphere import Simulator
from test_compiler_soundness import FILES as FORMULAS
from test_compiler_support import Site

pytestmark = pytest.mark.every_salt

HOSTS = [esx(number) for number in range(1, 7)]
LIBRARY = {
    "own.jinja": "{% set who = grains.id %}{% set where = grains.vsphere.cluster %}",
    "own.yaml": "id: {{ grains.id }}",
}
BASE = {
    **{f"{tree}/{name}": text for tree in ("salt", "pillar") for name, text in LIBRARY.items()},
    "salt/top.sls": "base: {'esx*': [s]}",
    "salt/s.sls": "a: test.nop",
    "pillar/top.sls": "base: {'esx*': [p]}",
    "pillar/p.sls": "own: {id: {{ grains.id }}, cluster: {{ grains.vsphere.cluster }} }\nall: 1",
}

# Each gives text that is not the same for all hosts, in pillar as well as in a state.
ROADS = [
    "grains.id",
    "grains['vsphere'].cluster",
    "grains.get('vsphere', {}).get('moid')",
    "grains.get('absent', grains.osrelease)",
    "grains.get('absent', {}).get('x', grains.id)",
    "grains['os' ~ 'release']",
    "grains.ipv4[0]",
    "grains.osrelease.split('.')[0]",
    "grains | traverse('vsphere:moid')",
    "[grains][0].id",
    "opts.id",
    "show_full_context().grains.id",
    "salt.grains.get('id')",
    "salt['grains.get']('vsphere|cluster', delimiter='|')",
    "salt['grains.get']('vsphere|cluster', 'none', '|')",
    "salt['grains.item']('os', 'osrelease').osrelease",
    "salt['grains.filter_by']({'6*': 'old', 'default': 'new'}, 'osrelease')",
]
STATE_ROADS = [
    *ROADS,
    "pillar.own.id",
    "pillar.get('own').cluster",
    "opts.pillar.own.id",
    "salt.pillar.get('own:cluster')",
    "salt['pillar.item']('own:id').values() | first",
    "salt['config.get']('id')",
    "salt['config.get']('own:cluster')",
    "salt.get('match.glob')('*2.lab*')",
    "salt['match.compound']('G@osrelease:6* or I@own:id:esx0001*')",
    "salt['match.pcre']('esx000[12]')",
    "salt['match.grain_pcre']('vsphere:cluster:.*1')",
    "ifelse('*2.lab*', 'a', 'b')",
    "salt.slsutil.renderer('salt://own.yaml').id",
]
STATEMENTS = [
    "{% set g = grains %}{% set v = g.id %}",
    "{% from 'own.jinja' import where as v %}",
    "{% import_yaml 'own.yaml' as own %}{% set v = own.id %}",
    "{% macro m() %}{{ grains.osrelease }}{% endmacro %}{% set v = m() %}",
    "{% do grains.update({'made': grains.id}) %}{% set v = salt['grains.get']('made') %}",
]
TARGETS = [
    "'esx*'",
    "'*[12].lab*'",
    "'G@osrelease:6*'",
    "'G@vsphere:cluster:*1 and not esx0001*'",
    "'E@.*[135]\\.'",
]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return Site(tmp_path_factory.mktemp("site"), BASE)


@pytest.fixture(scope="module")
def lab(binary, site):
    roots = {key: site.opts[key] for key in ("file_roots", "pillar_roots")}
    with (
        Simulator(binary, "--hosts", len(HOSTS), "--clusters", 3, "--esxi-version", "8.0.3,6.7") as vc,
        start(vc, {}, {"kinds": ["esxi"]}, roots) as lab,
    ):
        yield lab


@pytest.fixture(scope="module")
def compare(lab, site):
    grains = values(lab.master, "esx*", "grains.items")

    def check(files):
        """Gives each host's chunks."""
        site.write(BASE | files)
        pillars = values(lab.master, "esx*", "pillar.items", unmask=True)
        lows = values(lab.master, "esx*", "state.show_lowstate")
        for id_ in HOSTS:
            target = {"id": id_, "grains": grains[id_]}
            fresh = site.compile(target)
            assert "errors" not in fresh, (fresh, files)
            assert pillars[id_] == json.loads(json.dumps(site.pillar(target))), files
            assert lows[id_] == fresh["value"], files
        return lows

    return check


def state(id_, **arguments):
    return f"{id_}:\n  test.nop:\n" + "".join(f"    - {key}: {text}\n" for key, text in arguments.items())


def test_by_every_road_a_host_gets_its_own_value(compare):
    for road in [*(f"{{% set v = {road} %}}" for road in STATE_ROADS), *STATEMENTS]:
        lows = compare({"salt/s.sls": road + "\n" + state("a", value="x{{ v }}")})
        assert len({low[0]["value"] for low in lows.values()}) > 1, road


def test_what_the_top_file_puts_in_pillar_is_each_hosts_own(compare):
    top = "{% do pillar.update({'from_top': grains.id}) %}" + BASE["salt/top.sls"]
    lows = compare({"salt/top.sls": top, "salt/s.sls": state("a", value="{{ salt.pillar.get('from_top') }}")})
    assert [lows[id_][0]["value"] for id_ in HOSTS] == HOSTS


def test_includes_extends_and_requisites_are_compiled_as_for_one_host(compare):
    graph = {name: text for name, text in FORMULAS.items() if name.startswith("salt/graph/")}
    compare(graph | {"salt/top.sls": "base: {'esx*': [graph]}"})


class Generator:
    """Files in which a host's grains and pillar decide values, ids, names, includes and matches."""

    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), itertools.count()

    def text(self, roads):
        own = f"x{{{{ ({self.random.choice(roads)}) | string | replace('.', '-') }}}}"
        return self.random.choice([own, own, "same"])

    def sometimes(self, text, roads):
        road, bit = self.random.choice(roads), self.random.randrange(32)
        condition = f"(({road}) | string | md5)[{bit}] < '8'"
        return self.random.choice([text, text, f"{{% if {condition} %}}\n{text}{{% endif %}}\n"])

    def states(self, sls, includes):
        first, text = f"{sls}-first", lambda: self.text(STATE_ROADS)
        forms = [
            lambda id_: state(id_, value=text(), more=f"{{a: [{text()}], b: 1}}"),
            lambda id_: state(id_ + text(), value=text()),
            lambda id_: state(id_, name=id_ + text(), require=f"[{{test: {first}}}]"),
            lambda id_: state(id_, names=f"[a{id_}, {{b{id_}: [{{value: {text()}}}]}}]", value=text()),
            lambda id_: state(id_, use=f"[{{test: {first}}}]", other=text()),
            lambda id_: state(id_, value=f"&{id_} [{text()}]", again=f"*{id_}"),
            lambda id_: (
                state(id_, value=text(), require_in=f"[{{test: {id_}-n}}]")
                + state(f"{id_}-b", name=f"{id_}-n")
            ),
            lambda id_: state(id_, value=text(), order=self.random.choice(["1", "last"])),
        ]
        body = [self.random.choice(forms)(f"s{next(self.numbers)}") for _ in range(3)]
        head = ""
        if includes:
            extend = f"extend: {{{includes}-first: {{test.nop: [{{value: '{sls}'}}]}}}}\n"
            head = self.sometimes(f"include: [{includes}]\n" + self.random.choice(["", extend]), STATE_ROADS)
        return head + state(first, value=text()) + "".join(self.sometimes(it, STATE_ROADS) for it in body)

    def top(self, always, others):
        targets = self.random.sample(TARGETS[1:], len(others))
        lines = [f"  {target}: [{name}]\n" for target, name in zip(targets, others, strict=True)]
        return f"base:\n  {TARGETS[0]}: [{always}]\n" + "".join(self.sometimes(it, ROADS) for it in lines)

    def files(self):
        return {
            "pillar/top.sls": self.top("p", ["q", "r"]),
            "pillar/q.sls": f"own: {{cluster: q{self.text(ROADS)} }}\n",
            "pillar/r.sls": self.sometimes(f"own: {{id: r{self.text(ROADS)} }}\n", ROADS),
            "salt/top.sls": self.top("s", ["t", "u"]),
            "salt/s.sls": self.states("s", "v"),
            **{f"salt/{name}.sls": self.states(name, None) for name in "tuv"},
        }


@pytest.mark.parametrize("seed", range(8))
def test_generated_files_and_an_edit_of_one_give_each_host_its_fresh_render(compare, seed):
    generator = Generator(seed)
    files, edited = generator.files(), generator.files()
    compare(files)
    name = generator.random.choice(sorted(files))
    compare(files | {name: edited[name]})


def renders(lab, site, sls, comment):
    """How many renders a dry run of each host takes, and how many different comments they give."""
    site.write({f"salt/{sls}.sls": state("a", comment=comment).replace("nop", "configurable_test_state")})
    before = status(lab.master)["renders"]
    comments = {by_id(lab.call(id_, "state.apply", sls, test=True))["a"]["comment"] for id_ in HOSTS}
    return status(lab.master)["renders"] - before, len(comments)


def test_hosts_that_agree_on_what_is_read_share_a_render_and_a_random_value_is_never_shared(binary, tmp_path):
    # A new file makes the engine render anything that lists files, so each is there from the start.
    site = Site(tmp_path, BASE | {f"salt/{name}.sls": "" for name in ("all", "cluster", "random")})
    roots = {key: site.opts[key] for key in ("file_roots", "pillar_roots")}
    with (
        Simulator(binary, "--hosts", len(HOSTS), "--clusters", 3) as vc,
        start(vc, {}, {"kinds": ["esxi"]}, roots) as lab,
    ):
        assert renders(lab, site, "all", "x{{ pillar.all }}") == (1, 1)
        assert renders(lab, site, "cluster", "{{ pillar.own.cluster }}") == (3, 3)
        assert renders(lab, site, "random", "x{{ 32 | random_str | md5 }}") == (6, 6)
