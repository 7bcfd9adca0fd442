"""`halosphere salt`: turns a target by state into a list, and hands the rest to Salt's own command."""

import os
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field

import salt.scripts
import salt.utils.parsers

NOT_SENT = 2

USAGE = """\
Usage: halosphere salt -T GLOB  [options] FUNCTION [arguments]
       halosphere salt -C QUERY [options] FUNCTION [arguments]

  -T, --state      The target is an SLS or a state ID. (Salt's own -T is --make-token.)
  -C, --compound   The target is compound, and may use SLS@, ID@, STATE@, NAME@, DRIFT@ and SETTING@.
  --source=SOURCE  Which states count: highstate (the default), manual or all.
  --strict         Send nothing if the index cannot vouch for every minion.

The other options are Salt's:
"""

_OURS = {"--state": False, "--strict": False, "--source": True}
_TARGETS = {"-T": "--state", "--state": "--state", "-C": "--compound", "--compound": "--compound"}


class UsageError(Exception):
    pass


@dataclass
class Line:
    """A command line, sorted out. `operands` are the target, the function and its arguments."""

    kinds: set[str] = field(default_factory=set)
    for_find: list[str] = field(default_factory=list)
    for_salt: list[str] = field(default_factory=list)
    operands: list[str] = field(default_factory=list)
    config: list[str] = field(default_factory=list)


def salt_options() -> dict[str, bool]:
    """Whether each option of the installed Salt takes a value."""
    parser = salt.utils.parsers.SaltCMDOptionParser()
    options = [option for group in (parser, *parser.option_groups) for option in group.option_list]
    return {name: option.takes_value() for option in options for name in str(option).split("/")}


def parse(words: list[str], takes_value: Mapping[str, bool]) -> Line:
    """Reads as Salt does: options go anywhere, short ones combine, and long ones may be cut short."""
    known, line, left = {**takes_value, **_OURS}, Line(), words[::-1]
    while left:
        word = left.pop()
        if word == "--":
            line.operands += left[::-1]
            break
        if word == "-" or not word.startswith("-"):
            line.operands.append(word)
            continue
        name, value = _split(word, takes_value)
        if name not in known:
            raise UsageError(
                f"{name} is not an option, or is short for several; see `halosphere salt --help`"
            )
        # After -C come more short options, as in Salt, unless it is plainly a query.
        attached = known[name] or name == "-T" or (name == "-C" and "@" in (value or ""))
        if value and not word.startswith("--") and not attached:
            left.append(f"-{value}")
            value = None
        if known[name] and value is None:
            if not left:
                raise UsageError(f"{name} needs a value")
            value = left.pop()
        if name in _TARGETS:
            line.kinds.add(_TARGETS[name])
            line.operands[:0] = [] if value is None else [value]
        elif value is not None and not known[name]:
            raise UsageError(f"{name} takes no value")
        elif name == "--args-stdin":
            left[:0] = sys.stdin.read().splitlines()[::-1]
        else:
            option = [name] if value is None else [name, value]
            (line.for_find if name in _OURS else line.for_salt).extend(option)
            if name in ("-c", "--config-dir"):
                line.config = option
    return line


def _split(word: str, takes_value: Mapping[str, bool]) -> tuple[str, str | None]:
    """An option's full name, and the text attached to it."""
    if not word.startswith("--"):
        return word[:2], word[2:] or None
    name, equals, value = word.partition("=")
    longer = [option for option in takes_value if option.startswith(name)]
    return longer[0] if len(longer) == 1 else name, value if equals else None


def resolve(program: str, line: Line) -> list[str]:
    """The words for Salt. `halosphere find` tells the user of any doubt or failure."""
    if not line.kinds and not line.for_find:
        return [*line.for_salt, "--", *line.operands]
    if len(line.kinds) != 1 or not line.operands:
        raise UsageError("give one target, with either -T or -C; see `halosphere salt --help`")
    target, *job = line.operands
    question = [f"--state={target}"] if "--state" in line.kinds else ["--", target]
    command = [program, *line.config, "find", "--list", *line.for_find, *question]
    found = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    if found.returncode != 0:
        raise UsageError("no job was sent")
    return [*line.for_salt, "--list", "--", os.fsdecode(found.stdout).strip(), *job]


def main() -> None:
    """The first argument is the `halosphere` program."""
    program, *words = sys.argv[1:]
    try:
        line = parse(words, salt_options())
        if {"-h", "--help"} & set(line.for_salt):
            print(USAGE)
            line = Line(for_salt=["--help"])
        sys.argv = ["salt", *resolve(program, line)]
    except UsageError as error:
        print(f"halosphere: {error}", file=sys.stderr)
        sys.exit(NOT_SENT)
    salt.scripts.salt_main()
