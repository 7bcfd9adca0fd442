"""Parses a YAML mapping one top-level key at a time.

Two hosts' renders of an SLS mostly differ in a state or two, and parsing takes far longer than rendering.
"""

import re
from collections.abc import Callable
from typing import Any

from .errors import RenderError

# Nothing in a text of this size can pass the limit on values, which is for the whole.
_LONGEST = 100_000
_KEY = re.compile(r"""\n(?=[\w"'])""", re.ASCII)
# An anchor, or a line that starts with anything but a key, a comment or an indent.
_TIES_BLOCKS = re.compile(r"""&|^[^\w"'# \n]|[\r\x85\u2028\u2029]""", re.ASCII | re.MULTILINE)


def by_blocks(text: str, parse: Callable[[str], Any]) -> Any:
    """What `parse` would give for the whole text. None where that is not sure, or it would fail.

    A quote or a bracket that runs on into the next block leaves its own unclosed, so that block fails.
    """
    if len(text) > _LONGEST or _TIES_BLOCKS.search(text):
        return None
    starts = [found.end() for found in _KEY.finditer(text)]
    if not _KEY.match("\n" + text[:1]):
        # The first block keeps the comments above it.
        del starts[:1]
    if len(starts) < 2:
        return None
    try:
        first, *rest = (
            parse(text[start:end]) for start, end in zip([0, *starts], [*starts, None], strict=True)
        )
    except RenderError:
        return None
    if not all(isinstance(block, dict) and len(block) == 1 for block in (first, *rest)):
        return None
    for block in rest:
        first.update(block)
    return first if len(first) == 1 + len(rest) else None
