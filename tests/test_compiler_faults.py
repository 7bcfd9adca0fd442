"""Values that are missing, data that is too large, and errors that would quote a secret."""

import pytest
import salt.payload
import salt.version

from test_compiler_support import Site, host

pytestmark = pytest.mark.every_salt

SECRET = "Hunter2xyz"
ANCHORS = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)
MERGES = "a0: &a0 {x: 1}\n" + "".join(
    f"a{n}: &a{n} {{<<: [{', '.join([f'*a{n - 1}'] * 9)}]}}\n" for n in range(1, 12)
)
TOP = {"pillar/top.sls": "base: {'*': [p]}"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return Site(tmp_path_factory.mktemp("site"))


def compiled(site, text, pillar=None):
    site.write({"salt/s.sls": text})
    return site.compile(mods=["s"], pillar=salt.payload.dumps({"empty": "", **(pillar or {})}))


def state(value):
    macro = "{% macro url(host) %}tcp://{{ host }}:514{% endmacro %}"
    return f"{macro}\none:\n  test.nop:\n    - loghost: {value}\nother:\n  test.nop:\n    - loghost: a\n"


@pytest.mark.parametrize(
    "value",
    [
        "{{ pillar.get('x') }}",
        "tcp://{{ pillar.get('x') }}:514",
        "'{{ salt['pillar.get']('x:y') }}'",
        "{{ salt.grains.get('x') | json }}",
        "[a, {{ salt.config.get('x') | yaml }}]",
        "{{ 'tcp://' ~ pillar.get('x') }}",
        "{{ 'tcp://' + salt.pillar.get('x') }}",
        "{{ 'tcp://%s' % pillar.get('x') }}",
        "{{ 'tcp://%s' | format(pillar.get('x')) }}",
        "{{ 'tcp://{}'.format(pillar.get('x')) }}",
        "{{ ['a', pillar.get('x')] | join(',') }}",
        "{{ pillar.get('x') | string | lower | yaml_dquote }}",
        "a{{ salt.pillar.get('x').strip() }}",
        "{{ pillar.get('x') | int }}",
        "{{ [pillar.x] }}",
        "{{ url(pillar.get('x')) | trim }}",
        "{% set text %}a{{ pillar.get('x') }}{% endset %}{{ text }}",
    ],
)
def test_a_missing_value_marks_its_state_alone_and_renders_as_in_salt(site, value):
    one, other = compiled(site, state(value))["value"]
    assert one["__missing__"] == "loghost"
    assert "__missing__" not in other
    high, _ = site.salts_highstate(host(1), {"empty": ""}).render_highstate({"base": ["s"]})
    assert one["loghost"] == high["one"]["test"][0]["loghost"]


@pytest.mark.parametrize(
    "value",
    [
        "'{{ salt.pillar.get('empty') }}'",
        "'{{ salt.pillar.get('x', '') }}'",
        "{{ salt.pillar.get('x') or 'a' }}",
        "{{ pillar.get('x') | default('a', true) }}",
        "{{ pillar.get('x') | int(0) }}",
        "{{ pillar.get('x') | json }}",
        "a{{ 'b' if pillar.get('x') }}",
        "a # {{ [].append(1) }}",
        "a\n      {{ salt.pillar.get('x') }}",
        "{% if salt.pillar.get('x') == '' and pillar.get('x') | int < 1 %}a{% endif %}",
    ],
)
def test_a_default_or_a_test_of_a_missing_value_marks_nothing(site, value):
    assert not any("__missing__" in chunk for chunk in compiled(site, state(value))["value"])


def test_allow_undefined_does_not_hide_a_missing_value(tmp_path):
    site = Site(tmp_path, master={"allow_undefined": True})
    assert compiled(site, state("'{{ pillar.x }}'"))["value"][0]["__missing__"] == "loghost"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ANCHORS, "250,000 values"),
        (MERGES, "250,000 values"),
        ("{% load_yaml as x %}" + ANCHORS + "{% endload %}", "250,000 values"),
        ("a: &a [*a]", "64 deep"),
        ("a: " + "[" * 70 + "]" * 70, "64 deep"),
        ("a:\n" + "- " * 100_000, "64 deep"),
        ("#!json\n" + "[" * 100_000, "64 deep"),
    ],
    ids=range(7),
)
def test_data_past_the_limits_is_refused_in_an_sls_and_in_pillar(tmp_path, text, cause, caplog):
    site = Site(tmp_path, {**TOP, "pillar/p.sls": text})
    assert cause in compiled(site, text)["errors"][0]
    caplog.clear()
    assert list(site.pillar()) == ["_errors"]
    assert cause in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "a: {test.nop: [{password: !SECRET }]}",
        "a:\n  test.nop:\n    - password: *SECRET",
        "a:\n  test.nop:\n    - password: SECRET: [",
        "a:\n  test.nop:\n    - password:SECRET",
        "a:\n  test.nop:\n    - password: !!int SECRET",
        "a: {test.nop: [{x: {password:SECRET, password:SECRET}}]}",
        "a: {test.nop: [{x: { {SECRET: 1} }}]}",
        "a: SECRET\nb: {{ nothing }}",
        "a: {{ 'SECRET: [' | load_yaml }}",
        "a: {{ 'SECRET' | load_json }}",
        "a: {{ [].index('SECRET') }}",
        "#!json\n{SECRET}",
        "a: {{ {}[pillar.password] }}",
        "a: {{ raise('bad: ' ~ pillar.password) }}",
        "a: {test.nop: [{require: [{test: {{ pillar.password }} }, [{{ pillar.password }}]]}]}",
    ],
)
def test_an_error_of_an_sls_quotes_no_secret(site, text):
    pillar = {"password": SECRET} if "pillar.password" in text else {}
    errors = compiled(site, text.replace("SECRET", SECRET), pillar)["errors"]
    assert errors
    assert SECRET not in str(errors)


@pytest.mark.parametrize("line", ["password:{{ pillar.password }}", "password: !{{ pillar.password }}"])
def test_a_slip_beside_a_password_does_not_log_it(site, line, caplog):
    assert compiled(site, f"a:\n  test.nop:\n    - {line}", {"password": SECRET})["errors"]
    assert SECRET not in caplog.text


@pytest.mark.parametrize("name", ["p", "top"])
def test_an_error_of_pillar_gives_the_log_its_place_and_no_secret(tmp_path, name, caplog):
    files = {**TOP, f"pillar/{name}.sls": f"password: !{SECRET}"}
    answer = Site(tmp_path, files, {"pillar_safe_render_error": False}).call("pillar")
    assert answer["errors"]
    assert SECRET not in str(answer)
    assert "line 1" in caplog.text and SECRET not in caplog.text


def with_ext_pillar(root, body, options=None):
    module = f"import logging, yaml\ndef ext_pillar(minion_id, pillar):\n    {body}\n"
    master = {"module_dirs": [str(root / "ext")], "ext_pillar": [{"cmdb": []}]}
    return Site(root, {"ext/pillar/cmdb.py": module}, master, options)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (f"logging.getLogger(__name__).error('{SECRET}'); return {{}}", "logged an error"),
        (f"raise OSError('{SECRET}')", "OSError"),
        (f"return yaml.safe_load({ANCHORS!r})", "250,000 values"),
        ("syntax error", "not available"),
    ],
    ids=range(4),
)
def test_an_external_pillar_that_fails_is_an_error(tmp_path, body, cause):
    (error,) = with_ext_pillar(tmp_path, body).call("pillar")["errors"]
    assert "cmdb" in error
    assert cause in error
    assert SECRET not in error


def test_an_external_pillar_may_have_nothing_to_say_or_be_optional(tmp_path):
    assert with_ext_pillar(tmp_path / "a", "return {}").pillar() == {}
    noisy = "logging.getLogger(__name__).error('no such id'); return {'a': 1}"
    assert with_ext_pillar(tmp_path / "b", noisy, {"optional_ext_pillars": "CMDB"}).pillar() == {"a": 1}


def test_an_sls_has_salts_version_and_its_pure_functions(site):
    asked = """[grains.saltversion, grains.saltversioninfo[0], salt.pkg.version_cmp('8.0.10', '8.0.2'),
        salt.network.ip_in_subnet('10.1.2.3', '10.0.0.0/8'), salt.network.ip_in_subnet(none, '0.0.0.0/0'),
        salt.network.in_subnet('10.0.1.0/24'), salt.network.in_subnet('127.0.0.0/8'),
        salt.network.convert_cidr('10.0.0.9/24').netmask, salt.salt_version.greater_than('Sodium')]"""
    release = [salt.version.__version__, salt.version.__version_info__[0]]
    assert site.evaluate(asked) == [*release, 1, True, False, True, False, "255.255.255.0", True]


@pytest.mark.parametrize("roots", ["opts['pillar_roots']['base']", "salt['config.get']('pillar_roots:base')"])
def test_pillar_that_looks_through_its_roots_equals_a_minions(tmp_path, roots):
    text = f"""
        {{% for root in {roots} if salt['file.file_exists'](root ~ '/ids/' ~ grains.id ~ '.yaml') %}}
        {{% include 'ids/' ~ grains.id ~ '.yaml' %}}
        {{% else %}}
        rack: default
        {{% endfor %}}
    """
    site = Site(tmp_path, {**TOP, "pillar/p.sls": text, "pillar/ids/esx0001.lab.test.yaml": "rack: own"})
    assert site.pillar(host(1)) == site.salts_pillar(host(1)) == {"rack": "own"}
    assert site.pillar(host(2)) == {"rack": "default"}
