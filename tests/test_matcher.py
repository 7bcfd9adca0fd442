"""Our matcher and Salt's own agree, on seeded targets and subjects."""

import collections
import fnmatch
import os
import random
import re

import pytest
import salt.config
import salt.loader

from drivers import ask

pytestmark = pytest.mark.every_salt

TARGETS = int(os.environ.get("HALOSPHERE_TARGETS", "3000"))
IDS = ["esx0001.lab.test", "esx0002.lab.test", "vm.vc1.web01", "vm.vc1.db-1", "cluster.vc1.a_b", "and", "e"]
KEYS = ["os", "OS", "roles", "vsphere", "tags", "a:b", "x|y", "name", "*"]
TEXTS = ["ESXi", "esxi", "web", "db", "a:b", "10.0.0.1", "two words", "", "it's", "Ünï", "[x]", "line\n"]
SCALARS = [*TEXTS, 0, 7, -1, 1.5, 1e20, True, False, None]
ADDRESSES = {"ipv4": ["192.0.2.1", "192.0.2.200", "198.51.100.7"], "ipv6": ["2001:db8::1", "fe80::1"]}
NETWORKS = """
    192.0.2.1 192.0.2.0/24 192.0.2.128/25 192.0.2.1/24 192.0.2.0/255.255.255.0 192.0.2.0/0.0.0.255
    0.0.0.0/0 192.0.2.0/33 192.0.2.0/255.0.255.0 192.0.2 192.0.02.1 198.51.100.7/32 2001:db8::/32
    2001:DB8:0::1 ::/0 fe80::1/64 192.0.2.0/ 192.0.2.0/024 nonsense
"""
REGEX_PARTS = r"""
    . .* .+ \d \d+ \D \w+ \W \. [a-f] [^e] []e] [a-] [[:alpha:]] [\d.] [e&&s] (vm|esx) (?:v|e) (?!vm) (?=e)
    (?<=e) (?P<n>.) (.)\1 $ ^ \Z \A \b e{1} e{,2} 0{2,} {x} { ? * + *? | ( ) [ \ \< \- \x65 \145 \p \z e s v m
"""
NODEGROUPS = {
    "hosts": "esx*",
    "either": "vm.* or G@os:esxi",
    "listed": ["esx0001.lab.test", "vm.vc1.web01"],
    "spaced": "e vm.vc1.db-1",
    "pattern": [r"vm\.vc[0-9]"],
    "words": ["G@os:two words", "or", "e"],
    "nested": "N@either and not N@listed",
    "deeper": ["N@nested", "or", "N@pattern"],
}


def data(rng, depth):
    roll = rng.random()
    if depth == 0 or roll < 0.4:
        return rng.choice(SCALARS)
    if roll < 0.65:
        return [data(rng, depth - 1) for _ in range(rng.randint(0, 3))]
    return {key: data(rng, depth - 1) for key in rng.sample(KEYS, rng.randint(0, 3))}


def subject(rng, minion_id):
    grains, pillar = ({key: data(rng, 3) for key in rng.sample(KEYS, 6)} for _ in range(2))
    grains |= {family: rng.sample(pool, 2) for family, pool in ADDRESSES.items() if rng.random() < 0.8}
    return {"id": minion_id, "grains": grains, "pillar": pillar}


def blur(rng, text, parts):
    """The text with up to two stretches replaced by bits of pattern syntax."""
    for _ in range(rng.choice([0, 1, 1, 2])):
        start = rng.randint(0, len(text))
        text = text[:start] + rng.choice(parts) + text[start + rng.choice([0, 1, 1, 3, 99]) :]
    return text


def glob(rng, text):
    return blur(rng, text, ["*", "*", "*", "?", "[a-z]", "[!0-9]", "[", "]", "[]e]", "[z-a]", "[e-]", "\\"])


def regex(rng, text):
    return rng.choice(["", "", "", "(?i)", "(?x) "]) + blur(
        rng, text[: rng.randint(1, 12)], REGEX_PARTS.split()
    )


def path(rng, value, delimiter, pattern):
    """Mostly a real path into the value, then a pattern made from what is there."""
    steps = []
    while value and isinstance(value, (dict, list)) and (not steps or rng.random() < 0.8):
        if isinstance(value, dict):
            key = rng.choice(list(value))
            steps.append(key if rng.random() < 0.85 else "*")
        else:
            key = rng.randrange(-len(value), len(value))
            steps += [str(key)] * (rng.random() < 0.4)
        value = value[key]
    text = rng.choice(list(value)) if value and isinstance(value, dict) else str(value)
    return delimiter.join([*steps, pattern(rng, rng.choice([text, text, text.upper(), rng.choice(TEXTS)]))])


def simple(rng, subjects, tgt_type, delimiter):
    one = rng.choice(subjects)
    if tgt_type in ("glob", "pcre"):
        return (glob if tgt_type == "glob" else regex)(rng, one["id"])
    if tgt_type == "list":
        return ",".join(rng.sample([*IDS, "esx*", "", "esx0001"], rng.randint(1, 3)))
    if tgt_type == "ipcidr":
        return rng.choice(NETWORKS.split())
    if tgt_type == "nodegroup":
        return rng.choice(list(NODEGROUPS))
    source = one["grains" if tgt_type.startswith("grain") else "pillar"]
    return path(rng, source, delimiter, regex if tgt_type.endswith("pcre") else glob)


PREFIXES = {"": "glob", "E": "pcre", "L": "list", "S": "ipcidr", "N": "nodegroup"}
PREFIXES |= {"G": "grain", "P": "grain_pcre", "I": "pillar", "J": "pillar_pcre"}


def compound(rng, subjects, depth):
    roll = rng.random()
    if depth == 0 or roll < 0.3:
        if roll < 0.02:
            return [rng.choice(["T@ssh", "M@master", "G@", "X@e", "R@%all"])]
        prefix = rng.choice(list(PREFIXES))
        delimiter = rng.choice(["", "", "|"]) if prefix in ("G", "P", "I", "J") else ""
        text = simple(rng, subjects, PREFIXES[prefix], delimiter or ":")
        return [f"{prefix}{delimiter}@{text}".replace("\n", "?") if prefix else text or "*"]
    inner = compound(rng, subjects, depth - 1)
    if roll < 0.45:
        return ["not", *inner]
    if roll < 0.6:
        return ["(", *inner, ")"]
    joint = rng.choice([["and"], ["or"], ["or"]] * 6 + [["not"], ["not"], [], ["and", "or"], [")"]])
    return [*inner, *joint, *compound(rng, subjects, depth - 1)]


def question(rng, subjects):
    tgt_type = rng.choice([*PREFIXES.values(), "pillar_exact"] + ["compound"] * 4)
    delimiter = rng.choice([None, None, "|", "::"])
    if tgt_type == "compound":
        words = compound(rng, subjects, 3)
        tgt = words if rng.random() < 0.3 else " ".join(words)
    else:
        tgt = simple(rng, subjects, tgt_type, delimiter or ":")
        if tgt_type == "list" and rng.random() < 0.5:
            tgt = tgt.split(",")
    return {"tgt": tgt, "tgt_type": tgt_type, "delimiter": delimiter}


def minion(subject):
    """Decides with Salt's matchers, called as a minion calls them on a published job."""
    opts = {
        **salt.config.DEFAULT_MINION_OPTS.copy(),
        **subject,
        "nodegroups": NODEGROUPS,
        "master": "127.0.0.1",
    }
    matchers = salt.loader.matchers(opts)

    def takes(tgt, tgt_type, delimiter):
        extra = (
            {"delimiter": delimiter} if delimiter and tgt_type in ("grain", "grain_pcre", "pillar") else {}
        )
        if tgt_type == "nodegroup":
            extra = {"nodegroups": NODEGROUPS}
        try:
            return bool(matchers[f"{tgt_type}_match.match"](tgt, **extra))
        except re.error:
            return False

    return takes


@pytest.mark.filterwarnings("ignore")
def test_every_target_type_matches_the_subjects_that_a_minion_would():
    rng = random.Random(1)
    subjects = [subject(rng, minion_id) for minion_id in IDS]
    questions = [question(rng, subjects) for _ in range(TARGETS)]
    # Salt's matcher modules share their options, so each minion answers before the next is made.
    by_minion = [[takes(**asked) for asked in questions] for takes in map(minion, subjects)]

    answers = ask("matcher", [{"subjects": subjects, "nodegroups": NODEGROUPS}, *questions])

    wrong, telling = [], collections.Counter()
    for asked, answer, *expected in zip(questions, answers, *by_minion, strict=True):
        if "but found `(`" in answer.get("error", ""):
            # Salt hands the expression to eval, where `a or b ( c )` is a call that may never be reached.
            continue
        if answer.get("matches", [False] * len(IDS)) != expected:
            wrong.append((asked, answer, expected))
        if answer.get("ids") is not None:
            assert [minion_id in answer["ids"] for minion_id in IDS] == expected, asked
        telling[asked["tgt_type"]] += any(expected) and not all(expected)
    assert not wrong, "\n".join(map(str, wrong[:20]))
    assert min(telling.values()) >= 20, f"too few targets told the subjects apart: {telling}"


@pytest.mark.filterwarnings("ignore")
def test_globs_of_any_punctuation_match_as_fnmatch_does():
    rng = random.Random(2)
    texts = sorted({"".join(rng.choices("abc-]![^\\é", k=rng.randint(0, 3))) for _ in range(100)})
    patterns = ["".join(rng.choices("abc--[[]]!^\\é**?", k=rng.randint(0, 7))) for _ in range(TARGETS)]
    patterns += ["[c-a!b]", "[c-a!]", "[!c-a!]", "[c-a!-b]"]
    world = {"subjects": [{"id": text, "grains": {}, "pillar": {}} for text in texts], "nodegroups": {}}

    answers = ask("matcher", [world, *({"tgt": pattern, "tgt_type": "glob"} for pattern in patterns)])

    for pattern, answer in zip(patterns, answers, strict=True):
        assert answer["matches"] == [fnmatch.fnmatchcase(text, pattern) for text in texts], pattern
