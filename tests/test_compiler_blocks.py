"""An SLS that is parsed one top-level key at a time gives what Salt's YAML renderer gives for the whole."""

import pytest
import salt.utils.yamlloader
from hypothesis import example, given, settings
from hypothesis import strategies as st

from saltext.halosphere.compiler.blocks import by_blocks
from saltext.halosphere.compiler.errors import RenderError

pytestmark = pytest.mark.every_salt

PLAIN = ["a: 1", "b:\n  c: 2", "'c': [1]", "1: x", "d: |+\n  t\n", "e: >\n t", "# note", "", "01: y"]
AWKWARD = [
    "f: 'open",
    "shut'",
    "g: [1,",
    "h]",
    "  i: 3",
    "- 1",
    "j: &x 1",
    "k: *x",
    "---",
    "<<: {a: 2}",
    "word",
]
LINES = st.lists(st.one_of(st.sampled_from(PLAIN), st.sampled_from(PLAIN + AWKWARD)), max_size=6, unique=True)


def parse(text):
    try:
        return salt.utils.yamlloader.load(text)
    except Exception as error:
        raise RenderError(str(error)) from None


@settings(max_examples=1500, derandomize=True, deadline=None, database=None)
@given(LINES, st.sampled_from(["", "\n"]))
@example(["  i: 3", "a: 1", "1: x", "'c': [1]"], "")
@example(["a: 1", "1: x", "01: y"], "")
def test_blocks_give_the_whole_or_nothing(lines, ending):
    text = "\n".join(lines) + ending
    if (found := by_blocks(text, parse)) is not None:
        assert list(found.items()) == list(parse(text).items())


def test_each_state_is_a_block():
    blocks = []
    found = by_blocks(
        "# top\n\na:\n  x: 1\n# why\nb: 2\n'c d': 3\n", lambda it: blocks.append(it) or parse(it)
    )
    assert found == {"a": {"x": 1}, "b": 2, "c d": 3}
    assert blocks == ["# top\n\na:\n  x: 1\n# why\n", "b: 2\n", "'c d': 3\n"]
