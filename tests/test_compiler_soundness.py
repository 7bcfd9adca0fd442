"""Each host gets from the shared compiler exactly what a fresh Salt compile gives it."""

import copy
import re

import pytest

from test_compiler_support import Site, host, wire

pytestmark = pytest.mark.every_salt

NODEGROUPS = {"odd": "G@osrelease:8.0.2", "named": ["L@esx0002.lab.test", "or", "N@odd"]}

MAP = """
    {% import_yaml "./defaults.yaml" as defaults %}
    {% set by_cluster = salt['grains.filter_by'](
        {'cluster0': {'bias': 0}, 'cluster1': {'bias': 1}, 'default': {'bias': 9}},
        grain='vsphere:cluster', merge=salt['pillar.get']('lookup', {})) %}
    {% do salt['defaults.merge'](defaults, by_cluster) %}
    {% do defaults.seen.append(grains.id) %}
    {% set who = grains.id %}
    {% macro me() %}{{ opts.id }}/{{ salt.grains.get('vsphere:moid') }}{% endmacro %}
"""

ROADS = """
    {% from "lib/map.jinja" import defaults, me with context %}
    {% import "lib/map.jinja" as bare %}
    {% import_yaml "lib/own.yaml" as own %}
    {% import_json "lib/own.json" as own_json %}
    {% import_text "lib/own.txt" as own_text %}
    {% load_yaml as loaded %}list: []{% endload %}
    {% do loaded.list.append(grains['id']) %}
    {% set constant = '{list: []}' | load_yaml %}
    {% do constant.list.append(grains['id']) %}
    {% set roads = {
        'defaults': defaults, 'macro': me(), 'bare': [bare.who, bare.me(), bare.defaults],
        'imports': [own, own_json, own_text, loaded, constant],
        'id': [opts.id, opts['id'], opts.get('id'), opts.grains.id, salt['config.get']('id'),
               salt['config.option']('id'), salt['grains.item']('id'), salt['grains.items']().id],
        'grains': [salt['config.get']('vsphere:moid'), salt['grains.has_value']('osrelease'),
                   salt['grains.equals']('osrelease', '7.0.3'), grains | traverse('vsphere:cluster')],
        'match': [salt['match.glob']('esx0001*'), salt['match.grain']('vsphere:cluster:cluster2'),
                  salt['match.compound']('G@osrelease:8* and not esx0003*'),
                  salt['match.pcre']('.*2\\\\.lab'),
                  salt['match.list']('esx0002.lab.test,x'), salt['match.ipcidr']('10.0.1.0/24'),
                  salt['match.filter_by']({'esx0001*': 'one', 'G@osrelease:7*': 'seven', 'default': 'none'})],
        'where': [sls, slspath, tpldir, tplfile, saltenv],
    } %}
"""
# Salt 3008 answers these for the master while it renders pillar.
PILLAR_ROADS = "\n".join(line for line in ROADS.splitlines() if "match." not in line).replace(
    " salt['config.get']('id'),\n               salt['config.option']('id'),", ""
)

LIBRARY = {
    "lib/map.jinja": MAP,
    "lib/defaults.yaml": "seen: []\nnested: {a: 1}\n",
    "lib/own.yaml": "id: {{ grains.id }}\n",
    "lib/own.json": '{"id": "{{ opts.id }}"}',
    "lib/own.txt": "{{ salt['grains.get']('id') }}",
    "lib/part.jinja": "part-{{ grains.vsphere.moid }}",
}

FILES = {
    **{f"{tree}/{name}": text for tree in ("salt", "pillar") for name, text in LIBRARY.items()},
    "pillar/top.sls": """
        base:
          '*': [common, roads, 'cluster.{{ grains.vsphere.cluster }}']
          'G@osrelease:7* and esx*': [seven]
          named: [{match: nodegroup}, named]
          'vsphere:moid:host-3': [{match: grain}, {ignore_missing: true}, absent, python]
    """,
    "pillar/common.sls": """
        include:
          - defaulted: {defaults: {word: {{ grains.id }}}, key: 'deep:er'}
        lookup: {from_pillar: {{ grains.vsphere.moid }}}
        shared: {list: [1], 5: five}
        part: {% include "lib/part.jinja" %}
        not_listed: {{ salt['file.basename']('/x/' ~ grains.id) }}
    """,
    "pillar/defaulted.sls": "word: {{ word }}\n",
    "pillar/roads.sls": PILLAR_ROADS + "\n    roads: {{ roads | tojson }}\n",
    "pillar/cluster/cluster0.sls": "tier: gold\nshared: {zero: 0}\n",
    "pillar/cluster/cluster1.sls": "tier: silver\nshared: {one: 1}\n",
    "pillar/cluster/cluster2.sls": '#!json\n{"tier": "bronze"}\n',
    "pillar/seven.sls": "shared: {seven: true}\n",
    "pillar/named.sls": "named: true\n",
    "pillar/python.sls": "#!py\ndef run():\n"
    "    return {'python': [__grains__['id'], __salt__['grains.get']('id')]}\n",
    "salt/top.sls": """
        base:
          '*':
            - roads
            - mutate
            - after
            - graph
            {% if pillar.tier == 'gold' %}
            - only.gold
            {% endif %}
          'I@tier:silver and G@os:esxi': [only.silver]
          'tier:bronze': [{match: pillar}, only.bronze]
          odd: [{match: nodegroup}, only.odd]
          'N@named and not esx0001*': [only.named]
          'esx000[24].*': [{match: pcre}, 'only.glob*']
          '10.0.1.0/24': [{match: ipcidr}, only.subnet]
    """,
    **{
        f"salt/only/{name}.sls": f"{name}: test.nop\n"
        for name in ("gold", "silver", "bronze", "odd", "named", "glob1", "glob2", "subnet")
    },
    "salt/roads/init.sls": ROADS
    + """
    roads:
      test.nop:
        - roads: {{ roads | tojson }}
        - part: {% include "lib/part.jinja" %}
        - pillar: {{ [pillar.part, salt['pillar.get']('deep:er:word'), salt.pillar.item('tier'),
                      salt['pillar.get']('lookup', {'x': 1}, merge=True), salt['config.get']('part'),
                      salt['pillar.filter_by']({'gold': 1, 'default': 2}, 'tier'),
                      salt['match.pillar']('tier:gold'), salt['pillar.keys']('shared')] | tojson }}
        - rendered: {{ salt['slsutil.renderer']('salt://lib/own.yaml') | tojson }}
        - exists: {{ [salt['slsutil.file_exists']('lib/own.txt'), salt['slsutil.dir_exists']('nope')] }}
        - formula: {{ salt['defaults.get']('lib:nested:a') }}
    """,
    "salt/mutate.sls": """
        {% do grains.roles.append(grains.id) %}
        {% do pillar.shared.list.append(grains.id) %}
        mutate:
          test.nop:
            - seen: {{ [grains.roles, pillar.shared.list] | tojson }}
    """,
    "salt/after.sls": '#!jinja|json\n{"after": {"test.nop": [{"id": "{{ grains.id }}"}]}}\n',
    "salt/graph/init.sls": """
        include: [.base, .unwanted]
        exclude: [{sls: graph.unwanted}, {id: dropped}]
        extend:
          first:
            test.nop:
              - extended: {{ grains.osrelease }}
        many:
          test.nop:
            - names: [b, a, {c: [{own: 1}]}]
            - use: [{test: first}]
            - require_in: [{test: last}]
            - watch: [{test: first}]
        last:
          test.nop: [{order: last}, {onchanges_in: [{test: early}]}]
        early:
          test.nop: [{order: 1}]
        dropped: test.nop
        before:
          test.nop: [{prereq: [{test: first}]}, {listen_in: [{test: early}]}]
    """,
    "salt/graph/base.sls": "first:\n  test.nop:\n    - inherited: true\n",
    "salt/graph/unwanted.sls": "unwanted: test.nop\n",
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return Site(tmp_path_factory.mktemp("site"), FILES, {"nodegroups": NODEGROUPS})


@pytest.fixture(scope="module")
def expected(site):
    found = {}
    for number in (1, 2, 3):
        pillar = site.salts_pillar(host(number))
        assert "_errors" not in pillar
        state = site.salts_highstate(host(number), pillar)
        top = wire(state.top_matches(state.get_top()))
        low = wire(state.compile_low_chunks())
        assert isinstance(low[0], dict), low
        high = wire(site.salts_highstate(host(number), pillar).compile_highstate())
        found[number] = {"pillar": pillar, "top": top, "low": low, "high": high}
    return found


ORDER = (1, 2, 3, 3, 1, 2, 1)


def test_every_host_gets_the_pillar_that_salt_gives_it(site, expected):
    for number in ORDER:
        assert site.pillar(host(number), epoch=0) == expected[number]["pillar"]


@pytest.mark.parametrize("show", ["top", "low", "high"])
def test_every_host_gets_the_states_that_salt_gives_it(site, expected, show):
    for number in ORDER:
        assert site.compile(host(number), show=show, epoch=0).get("value") == expected[number][show]


def test_a_host_whose_grains_changed_is_compiled_with_the_new_ones(site):
    moved = host(1)
    assert "silver" in site.names(moved, epoch=0)
    moved["grains"]["vsphere"]["cluster"] = "cluster0"
    assert {"gold", "silver"} & set(site.names(moved, epoch=0)) == {"gold"}


def test_neither_arguments_nor_results_are_shared_with_later_calls(site):
    target = host(2)
    blob = site.call("pillar", target)["pillar"]
    first = site.call("compile", target, pillar=blob, show="low")
    original = copy.deepcopy(first)
    for chunk in first["value"]:
        chunk.clear()
    assert target == host(2)
    assert site.call("compile", target, pillar=blob, show="low") == original
    assert site.call("pillar", target)["pillar"] == blob


def test_an_override_is_merged_as_salt_merges_it(site):
    override = {"shared": {"list": [7], "new": 1}, "tier": "gold"}
    wanted = site.salts_pillar(host(1), pillar_override=copy.deepcopy(override))
    assert site.pillar(host(1), override=override) == wanted
    assert site.evaluate("pillar.shared.values() | list", override=override) == [[7], "five", 1, 1]
    assert "gold" in site.names(host(1), override=override)
    assert "gold" not in site.names(host(1))


def test_random_values_are_drawn_for_each_host(tmp_path):
    draw = "{{ 32 | random_str | md5 }}"
    files = {
        "pillar/top.sls": "base: {'*': [p]}",
        "pillar/p.sls": f"p: x{draw}",
        "salt/s.sls": f"x{draw}: test.nop",
    }
    site = Site(tmp_path, files)
    assert len({site.pillar(host(n), epoch=0)["p"] for n in range(3)}) == 3
    assert len({site.names(host(n), mods=["s"], epoch=0)[0] for n in range(3)}) == 3


def test_site_data_that_a_template_changes_is_whole_for_the_next_host(tmp_path):
    site = Site(tmp_path, master={"site": {"ntp": ["a"]}})
    for call in ("config.get']('site')", "config.option']('site')", "config.get']('site', merge='recurse')"):
        site.write(
            {
                "salt/s.sls": f"{{% set s = salt['{call} %}}{{% do s.ntp.append(opts.id) %}}"
                "{{ s.ntp | join }}: test.nop"
            }
        )
        for number in (1, 2):
            assert site.names(host(number), mods=["s"], epoch=0) == ["a" + host(number)["id"]]


@pytest.mark.parametrize("first", [False, True])
def test_ext_pillar_is_called_for_each_host_as_salt_calls_it(tmp_path, first):
    files = {
        "ext/pillar/cmdb.py": """
            def ext_pillar(minion_id, pillar, seen):
                seen.append(minion_id)
                return {"cmdb": [seen, __grains__["id"], __salt__["grains.get"]("id"), pillar.get("own")],
                        "both": "ext", "rack": minion_id[6]}
        """,
        "pillar/top.sls": "base: {'*': [p], 'I@rack:2': [racked]}",
        "pillar/p.sls": "own: {{ grains.id }}\nboth: file\nsaw: {{ pillar.get('rack', 'nothing') }}",
        "pillar/racked.sls": "racked: true",
    }
    master = {
        "module_dirs": [str(tmp_path / "ext")],
        "ext_pillar": [{"cmdb": {"seen": []}}],
        "ext_pillar_first": first,
    }
    site = Site(tmp_path, files, master)
    wanted = {number: site.salts_pillar(host(number)) for number in (1, 2)}
    assert wanted[2]["cmdb"][0] == [host(2)["id"]]
    for number in (1, 2, 1, 2):
        assert site.pillar(host(number), epoch=0) == wanted[number]


@pytest.mark.parametrize(
    "sls",
    [
        "a: {{ nothing }}\n",
        "{% if %}\n",
        "a: [\n",
        "a: test.nop\na: test.nop\n",
        "include: [absent]\n",
        "extend: {absent: {test.nop: []}}\n",
        "{% from 'bad.jinja' import x %}\n",
        "a: text\n",
        "- a\n",
    ],
)
def test_errors_are_worded_as_salt_words_them(tmp_path, sls):
    files = {"salt/top.sls": "base: {'*': [s]}", "salt/s.sls": sls, "salt/bad.jinja": "{{ 1 + no }}\n"}
    site = Site(tmp_path, files)
    wanted = site.salts_highstate(host(1), {"any": 1}).compile_low_chunks()
    errors = site.compile()["errors"]
    # Like `state.apply`, it stops at render errors. `show_lowstate` goes on to list their consequences.
    assert 0 < len(errors) <= len(wanted)
    for error, salts in zip(errors, wanted, strict=False):
        # Salt's also quote the file, which may hold a secret.
        assert all(part in salts for part in re.split(r"failed: |; line \d+.*", error)), (error, salts)
