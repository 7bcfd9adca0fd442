"""Types the commands of docs/first-hour.md into one shell, and expects the output that the page shows.

The master is real and vCenter is simulated. Two things are left out: the block under "Install", which takes
minutes and is the subject of test_packaging.py, and the notes for a real vCenter, since the tests have none.
The page's ports are replaced by free ones. Times and jids may differ, and `…` stands for any text.
"""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from saltext.halosphere.demo.processes import environment, free_ports
from saltext.halosphere.demo.waiting import wait_until

PAGE = Path(__file__).parents[1] / "docs/first-hour.md"
PORTS = ["8989", "14505", "14506"]
JID, TIME = r"\d{20}", r"\d{4}-\d\d-\d\dT[\d:.]+Z"
# A reader repeats these until the engine has caught up. Any other command runs once.
REPEATABLE = (
    "halosphere status",
    "halosphere report --format summary",
    "halosphere journal",
    "cat drift.log",
)


def steps(page):
    """Each command after the install, with its output. A `sh` block is one command that prints nothing."""
    _, _install, *sections = page.split("\n## ")
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```$", "\n".join(sections), re.M | re.S):
        if language == "sh":
            yield block.strip(), ""
        else:
            assert language == "console" and block.startswith("$ "), f"cannot run this block:\n{block}"
            for step in re.split(r"^\$ ", block, flags=re.M)[1:]:
                yield tuple(step.split("\n", 1))


def pattern(shown):
    """Matches the output that the page shows, with a group for each jid."""
    wildcards = {r"^…\n": r"(?:.*\n)*?", "…": ".*", JID: f"({JID})", TIME: TIME}
    pieces = re.split(f"({'|'.join(wildcards)})", shown, flags=re.M)
    for piece in pieces:
        matching = (regex for form, regex in wildcards.items() if re.fullmatch(form, piece))
        yield next(matching, re.escape(piece))


class Shell:
    """One Bash, which keeps its folder, variables and background jobs from one command to the next."""

    def __init__(self, home, binary):
        self.home = home
        (home / "bin").mkdir()
        (home / "bin/halosphere").symlink_to(binary)
        env = environment()
        env |= {"HOME": str(home), "PATH": f"{env['PATH']}:{home}/bin", "COLUMNS": "120"}
        self.bash = subprocess.Popen(
            ["bash"], stdin=subprocess.PIPE, text=True, cwd=home, env=env, start_new_session=True
        )

    def run(self, command):
        """Gives the exit code, and the files of standard output and error, which a job goes on writing."""
        folder = Path(tempfile.mkdtemp(dir=self.home))
        out, err, code = folder / "out", folder / "err", folder / "code"
        print(
            f"{{ {command}\n}} </dev/null >{out} 2>{err}; echo $? >{code}", file=self.bash.stdin, flush=True
        )
        return int(wait_until(lambda: code.exists() and code.read_text(), what=command)), out, err

    def listeners(self):
        """How many sockets the master's event bus has."""
        return len(re.findall(rf"{self.home}/.*/master_event_pub", Path("/proc/net/unix").read_text()))


@pytest.fixture
def shell(binary):
    # Short, because the path of a socket has at most 107 bytes.
    with tempfile.TemporaryDirectory(prefix="halo-", dir="/tmp", ignore_cleanup_errors=True) as home:
        shell = Shell(Path(home), binary)
        with shell.bash:
            yield shell
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.bash.pid, signal.SIGKILL)


def follow(shell, command, shown):
    """Runs one step, and gives the jids that it printed."""
    expected = re.compile("".join(pattern(shown)))
    listeners = shell.listeners()
    code, out, err = shell.run(command)

    def matches():
        nonlocal code, out, err
        if command.startswith(REPEATABLE):
            code, out, err = shell.run(command)
        return expected.fullmatch(out.read_text())

    if command.startswith(REPEATABLE) or command.endswith("&"):
        with contextlib.suppress(TimeoutError):
            wait_until(matches)
    found = expected.fullmatch(out.read_text())
    # `plan` and `report` exit with 1 when they have found something.
    succeeded = code == 0 or (code == 1 and command.startswith(("halosphere plan", "halosphere report")))
    assert found and succeeded, (
        f"$ {command}\n{out.read_text()}{err.read_text()}exit {code}; the page has\n{shown}"
    )
    if "state.event" in command:
        wait_until(lambda: shell.listeners() > listeners, what="the listener to connect")
    return found.groups()


def test_every_command_gives_the_output_that_the_page_shows(shell):
    ports = dict(zip(PORTS, map(str, free_ports(len(PORTS))), strict=True))
    page = re.sub(rf"\b({'|'.join(PORTS)})\b", lambda port: ports[port[0]], PAGE.read_text())
    jids = {}
    for command, shown in steps(page):
        typed = re.sub(JID, lambda jid: jids[jid[0]], command)
        jids.update(zip(re.findall(JID, shown), follow(shell, typed, shown), strict=True))

    assert "<STATUS>Open</STATUS>" in (shell.home / "first-hour/checklists/esx0001.lab.test.ckl").read_text()
    # The last step has ended all that the page started.
    shell.run("wait")
