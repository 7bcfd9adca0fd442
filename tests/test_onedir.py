"""The wheel in the layout of Salt's onedir packages, whose master is not root. vCenter is simulated."""

import contextlib
import getpass
import http.client
import json
import os
import pwd
import shutil
import socket
import tempfile
from pathlib import Path

import psutil
import pytest

from saltext.halosphere.demo.lab import LOOPBACK, free_ports
from support.baseline import esx
from support.jobs import accepted, printed, status
from support.masters import beside, check_the_main_job, write_lockout
from support.onedir import Onedir, OnedirMaster
from support.vsphere import Simulator

WHEEL = next(Path(__file__).parents[1].glob(".build/wheel/*.whl"), None)
IS_ROOT = os.geteuid() == 0
USER = "nobody" if IS_ROOT else getpass.getuser()
# A second account that every Linux has, for `publisher_acl`.
GUEST = "daemon"
SECRET = "a shared secret"

pytestmark = [pytest.mark.packaging, pytest.mark.skipif(not WHEEL, reason="needs the wheel of scripts/test")]
needs_root = pytest.mark.skipif(not IS_ROOT, reason="needs root, to act as two users")


@pytest.fixture(scope="module")
def vc(binary):
    with Simulator(binary, "--hosts", 2) as simulator:
        yield simulator


@pytest.fixture(scope="module")
def master(vc):
    # Not in pytest's folder, which only its owner can enter.
    with (
        tempfile.TemporaryDirectory(prefix="halo-", dir="/tmp") as root,
        pytest.MonkeyPatch.context() as patch,
    ):
        os.chmod(root, 0o755)
        onedir = Onedir(Path(root))
        onedir.install(WHEEL)
        password = Path(root, "vc1.pw")
        password.touch(0o600)
        password.write_text(vc.password)
        shutil.chown(password, USER)
        login = {key: value for key, value in vc.config().items() if key != "password"}
        engine = {"vcenters": {"vc1": login | {"password_file": str(password)}}}
        config = {
            "user": USER,
            "publisher_acl": {GUEST: [{esx(1): ["test.*"]}]},
            "external_auth": {
                "sharedsecret": {
                    "ops": [{esx(1): ["test.*"]}, {"@runner": ["halosphere.status", "lowstate.*"]}]
                }
            },
            "sharedsecret": SECRET,
            "netapi_enable_clients": ["local", "runner"],
            "rest_cherrypy": {
                "host": LOOPBACK,
                "port": free_ports(1)[0],
                "disable_ssl": True,
                "thread_pool": 2,
            },
        }
        master = OnedirMaster(onedir, engine, config)
        shutil.chown(master.root, USER)
        write_lockout(master)
        for name in ("PYTHONPATH", "HALOSPHERE_BINARY"):
            patch.delenv(name, raising=False)
        patch.setenv("LD_LIBRARY_PATH", onedir.env["LD_LIBRARY_PATH"])
        with master:
            master.wait_ready()
            yield master


def test_the_engine_runs_from_extras_as_the_masters_user(master, vc):
    engine = psutil.Process(status(master)["pid"])
    assert (Path(engine.exe()), engine.username()) == (master.onedir.extras / "bin/halosphere", USER)
    check_the_main_job(master, vc)


def test_a_link_to_the_program_finds_the_masters_python(master):
    pinged = master.halosphere("salt", "-T", "lockout", "test.ping", "--out=json", "--static")
    assert printed(pinged) == {esx(1): True, esx(2): True}


@needs_root
def test_publisher_acl_limits_a_user_to_some_objects_and_functions(master):
    def ping(id_):
        group = pwd.getpwnam(USER).pw_gid
        return master.salt_as(GUEST, group, id_, "test.ping", "--out=json", f"--log-file={os.devnull}")

    with master.events() as events:
        refused = ping(esx(2))
        assert "Authorization error" in refused.stdout + refused.stderr
        assert printed(ping(esx(1))) == {esx(1): True}
        assert events.wait("salt/job/*/ret/*").data["user"] == GUEST
        assert not events.seen(f"salt/job/*/ret/{esx(2)}")


def test_salt_api_runs_jobs_and_runners_within_a_users_rights(master):
    port = master.config["rest_cherrypy"]["port"]

    def post(**low):
        body = json.dumps([{"eauth": "sharedsecret", "username": "ops", "password": SECRET} | low])
        with contextlib.closing(http.client.HTTPConnection(LOOPBACK, port, timeout=120)) as connection:
            connection.request("POST", "/run", body, {"Content-Type": "application/json"})
            reply = connection.getresponse()
            return json.load(reply)["return"][0] if reply.status == 200 else reply.status

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, port)) == 0

    with beside(master, "salt-api", listens), master.events() as events:
        assert post(client="local", tgt=esx(2), fun="test.ping") == 401
        assert post(client="local", tgt=esx(1), fun="state.apply") == 401
        assert post(client="local", tgt=esx(1), fun="test.ping") == {esx(1): True}
        assert events.wait("salt/job/*/ret/*").data["user"] == "ops"
        assert post(client="runner", fun="lowstate.find", query="SLS@lockout") == [esx(1), esx(2)]
        post(client="runner", fun="halosphere.pause")
        status = post(client="runner", fun="halosphere.status")
        assert (status["objects"]["esxi"], status["mending"]["paused"]) == (2, False)


@needs_root
def test_doctor_run_by_root_checks_as_the_masters_user(master):
    password = master.config["engines"][0]["halosphere"]["vcenters"]["vc1"]["password_file"]
    shutil.chown(password, "root")
    try:
        report = printed(master.halosphere("doctor", "--json"))
    finally:
        shutil.chown(password, USER)
    [problem] = [it["message"] for it in report["findings"] if it["level"] == "problem"]
    assert f"{USER}, who may not read {password}" in problem


def test_the_store_stays_the_masters_users_and_purge_finds_the_keys(master, tmp_path):
    file = str(tmp_path / "backup.db")
    assert master.halosphere("backup", file).returncode == 0
    master.stop()
    assert master.halosphere("restore", file).returncode == 0
    assert {path.owner() for path in (master.root / "pki/halosphere").rglob("*")} == {USER}
    assert esx(1) in printed(master.halosphere("purge", "--json"))["keys"]
    assert accepted(master) == set()
