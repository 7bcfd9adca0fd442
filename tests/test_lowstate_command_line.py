"""How `halosphere salt` reads a command line, with Salt's own parser as the judge."""

import optparse

import pytest
import salt.utils.parsers
from hypothesis import given, settings
from hypothesis import strategies as st

from saltext.halosphere.salt_command import UsageError, parse, resolve, salt_options

OPTIONS = salt_options()


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("--state", "-T a@b -v -t 5 test.ping"),
        ("--state", "-Ta@b test.ping -vt5"),
        ("--state", "-vT a@b test.ping -t 5"),
        ("--state", "-v -t 5 --state=a@b test.ping"),
        ("--state", "--state a@b -vt 5 test.ping"),
        ("--compound", "-Cv -t5 a@b test.ping"),
        ("--compound", "-vCa@b test.ping -t5"),
        ("--compound", "a@b test.ping -v --compound -t 5"),
        ("--compound", "--comp=a@b -v -t 5 -- test.ping"),
    ],
)
def test_the_target_is_found_in_every_spelling(kind, words):
    line = parse(words.split(), OPTIONS)
    assert (line.kinds, line.operands, line.for_salt) == ({kind}, ["a@b", "test.ping"], ["-v", "-t", "5"])


def test_values_and_what_follows_two_dashes_are_never_read_as_options():
    line = parse(["--metadata", "-T", "web1", "cmd.run", "--", "-C", "--strict"], OPTIONS)
    assert (line.kinds, line.for_find, line.operands) == (set(), [], ["web1", "cmd.run", "-C", "--strict"])


@pytest.mark.parametrize("words", ["-T a -C b f", "--strict * f", "-T", "-T a f -t", "-T a f --batc 1", "-Z"])
def test_an_unclear_line_is_refused(words):
    with pytest.raises(UsageError):
        resolve("unused", parse(words.split(), OPTIONS))


PIECES = ["-v", "-sv", "-t 3", "-vt7", "-b 10%", "--batch=2", "--batch-w 1", "--out json", "--asy", "-G"]
PIECES += ["--metadata -C", "--make-token", "web*", "test.arg", "a=b", "-"]


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.lists(st.sampled_from(PIECES), max_size=8))
def test_salt_reads_what_is_passed_on_as_it_reads_what_was_typed(pieces):
    def read(words):
        options, operands = optparse.OptionParser.parse_args(salt.utils.parsers.SaltCMDOptionParser(), words)
        return vars(options), operands

    typed = " ".join(pieces).split()
    assert read(resolve("unused", parse(typed, OPTIONS))) == read(typed)
