"""What is read from a file's text must hold for whatever Jinja makes of it."""

import jinja2
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from saltext.halosphere.bridge.outline import outline

PIECES = [
    "include:\n  - a\n",
    "include: [b]\n",
    "include:\n{% if x %}\n  - c\n{% endif %}\n  - d\n",
    "include:\n  - {% if x %}e{% else %}f{% endif %}\n",
    "include:\n  - g{% if x %}.h\n{% endif %}\n",
    "include:\n# why\n- {{ name }}\n",
    "'include': [i]\n",
    "{% macro m() %}\ninclude: [j]\n{% endmacro %}\nk:\n  test.nop\n  {{ m() }}\n",
    "{{ {'include': ['l']} | tojson }}\n",
    "{% if not x %}#{% endif %}include: [m]\n",
    "one: test.nop\n",
    "{% if x %}\ntwo: test.nop\n{% endif %}\n",
    "{% if x %}#{% endif %}three: test.nop\n",
    "{% set text %}\nfour: test.nop\n{% endset %}\n",
    "{% for n in [1] if x %}\nfive: test.nop\n{%- endfor %}\n",
    "{# six: test.nop #}\n",
    "exclude:\n  - sls: a\n",
    "extend:\n  one: {test.nop: []}\n",
]


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(
    st.lists(st.sampled_from(PIECES), max_size=3, unique=True), st.booleans(), st.sampled_from(["\n", "\r\n"])
)
def test_an_outline_never_claims_too_much_or_allows_too_little(pieces, x, line_end):
    text = "".join(pieces)
    found = outline("web/init.sls", text.replace("\n", line_end), "jinja|yaml")
    try:
        data = yaml.safe_load(jinja2.Template(text).render(x=x, name="n")) or {}
    except yaml.YAMLError:
        return
    includes = set(data.get("include", []))
    assert set(found.includes) <= includes
    assert found.may_include_anything or includes <= {*found.includes, *found.may_include}
    assert not found.has_state or data.keys() - {"include", "exclude", "extend"}
    assert found.may_exclude or "exclude" not in data


@pytest.mark.parametrize(
    ("text", "uses", "may_use"),
    [
        (
            "{% set root = tpldir.split('/')[0] %}{% from root ~ '/map.jinja' import a %}",
            ["web/map.jinja"],
            [],
        ),
        ("{%- import_yaml '../data.yaml' as a -%}", ["web/data.yaml"], []),
        ("{% import_json 'os/' + grains.os + '.json' as a %}", [], ["os/*.json"]),
        ("{% if a %}{% include 'x[1].j2' %}{% endif %}", [], ["x[[]1].j2"]),
        ("{% set p = 'a' %}{% if a %}{% set p = 'b' %}{% endif %}{% import p ~ '.j2' as a %}", [], ["*.j2"]),
        ("a: {{ salt.cp.get_file_str('salt://keys/a.pub?saltenv=dev') }}", ["keys/a.pub"], []),
        ("#!py\nURL = 'salt://lib/' + name", [], ["lib/*"]),
    ],
)
def test_the_files_that_a_template_reads_are_found(text, uses, may_use):
    found = outline("web/conf/init.sls", text, "jinja|yaml")
    assert (found.uses, found.may_use) == (uses, may_use)
