"""The supervisor under a real master, with a stand-in for the Rust process."""

import contextlib
import json
import os
import signal
from pathlib import Path

import psutil
import pytest

from saltext.halosphere import startup
from saltext.halosphere.demo.lab import Master, wait_until
from support.link import CallError, Router, stand_in

PASSWORD = "never-in-a-log"
OPTIONS = {"vcenters": {"vc1": {"host": "127.0.0.1:1", "password": PASSWORD}}, "misspelt": 1}
# The compilers, the bridge and the engine.
CHILDREN = startup.compilers({}) + 2
TALKS = """
print('{"level": "INFO", "message": "100%s ready"}', file=sys.stderr)
print("thread 'main' panicked", file=sys.stderr, flush=True)
"""


def starts(master):
    path = Path(master.config["sock_dir"], "halosphere", "starts")
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def family(master, old=()):
    """The supervisor, then its children, once all are running and none is one of `old`."""

    def find():
        with contextlib.suppress(psutil.NoSuchProcess):
            for process in psutil.Process(master.pid).children():
                children = [child for child in process.children() if alive(child) and child not in old]
                if len(children) == CHILDREN and any(
                    "stand-in" in " ".join(child.cmdline()) for child in children
                ):
                    return [process, *children]

    return wait_until(find, what="the supervisor and its children")


def all_end(processes):
    wait_until(lambda: not any(map(alive, processes)), what="the processes to end")


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HALOSPHERE_BINARY", stand_in(tmp_path_factory.mktemp("supervisor"), TALKS))
        with Master(OPTIONS, {"log_level_logfile": "debug"}) as master:
            yield master


@pytest.fixture
def master(running):
    """Started again if an earlier test ended it."""
    if not running.running:
        running.start()
    return running


@pytest.mark.every_salt
def test_the_engine_gets_its_block_unchecked_and_a_private_folder(master):
    startup = wait_until(lambda: starts(master))[0]
    assert startup["options"] == OPTIONS
    assert startup["master"]["log_level"] == "debug"
    assert all(Path(startup["master"]["bus"][end]).is_socket() for end in ("publish", "pull"))
    assert Path(startup["master"]["run_dir"]).stat().st_mode & 0o777 == 0o700


@pytest.mark.every_salt
def test_its_lines_reach_the_masters_log_and_its_secrets_do_not(master):
    wait_until(lambda: "panicked" in master.log())
    lines = master.log().splitlines()
    assert any("[INFO " in line and line.endswith("100%s ready") for line in lines)
    assert any("[ERROR " in line and line.endswith("thread 'main' panicked") for line in lines)
    assert PASSWORD not in master.log()
    for process in family(master):
        assert PASSWORD not in str((process.cmdline(), process.environ()))


def test_the_compilers_answer_and_yield_the_processor(master):
    for name in ("compiler-0", "compiler-1"):
        with Router(master, name) as link:
            with pytest.raises(CallError, match=r"^The compiler has no call"):
                link.call("nonsense")
            assert "states" in link.call("revision")
    supervisor, *children = family(master)
    assert sum(child.nice() > supervisor.nice() for child in children) == startup.compilers({})


def test_killed_children_are_started_again(master):
    supervisor, *children = family(master)
    for child in children:
        child.kill()
    assert family(master, old=children)[0] == supervisor
    assert "Halosphere's bridge was killed by signal 9" in master.log()
    with Router(master) as link:
        assert link.call("keys")["ours"] == []


@pytest.mark.parametrize(
    ("victim", "number"),
    [("supervisor", signal.SIGKILL), ("master", signal.SIGKILL), ("master", signal.SIGTERM)],
)
def test_nothing_outlives(master, victim, number):
    # A worker that is forked after the engine has started inherits the pipe that ends it.
    _, *children = family(master)
    worker = max(children, key=psutil.Process.nice)
    worker.kill()
    processes = family(master, old=[worker])
    logouts = master.log().count("logged out")

    os.kill(master.pid if victim == "master" else processes[0].pid, number)
    all_end(processes)
    if victim == "master":
        assert master.log().count("logged out") == logouts + 1
    master.stop()


def test_a_wrong_configuration_is_reported_once_and_the_master_carries_on(tmp_path, monkeypatch):
    monkeypatch.setenv("HALOSPHERE_BINARY", stand_in(tmp_path, "sys.exit(78)"))
    with Master(config={"engines": [{"halosphere": None}]}) as master:
        wait_until(lambda: "Halosphere is not running" in master.log())
        assert master.client.pub([], "test.ping", tgt_type="list", timeout=60)["minions"] == []
        master.stop()
        assert [startup["options"] for startup in starts(master)] == [{}]
        assert "Starting it again" not in master.log()
