"""The bridge against a real master. The tests play the Rust end of the link."""

import contextlib
import datetime
import itertools
import json
import multiprocessing
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import salt.crypt
import salt.master
import salt.payload
import salt.version
import zmq
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding

from saltext.halosphere.bridge.jobs import Subscriber
from saltext.halosphere.bridge.registry import READ_PER_CALL
from saltext.halosphere.demo.lab import Master, Minion, free_ports, wait_until
from saltext.halosphere.link import pack, unpack
from support.link import CallError, Router, stand_in

NEWEST = salt.version.__saltstack_version__.major >= 3008
TARGET = Path(__file__).parents[1] / os.environ.get("CARGO_TARGET_DIR", "target")
HOSTS = ["esx1.lab.test", "esx2.lab.test"]

# A job cache and returner that writes down each call, and waits while the file `hold` exists.
RECORDER = """
    import json, os, time

    def _note(what, data):
        with open(os.path.join(__opts__["root_dir"], "recorded"), "a") as file:
            file.write(json.dumps([what, data], default=str) + "\\n")

    def returner(ret):
        while os.path.exists(os.path.join(__opts__["root_dir"], "hold")):
            time.sleep(0.05)
        _note("return", ret)

    def prep_jid(nocache=False, passed_jid=None):
        import salt.utils.jid
        return passed_jid or salt.utils.jid.gen_jid(__opts__)

    def save_load(jid, load, minions=None):
        _note("job", load)

    def get_load(jid):
        return {}
"""


@contextlib.contextmanager
def bridged(folder, config):
    master = Master({}, config)
    master.config["returner_dirs"] = [str(master.write("returners/recorder.py", RECORDER).parent)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HALOSPHERE_BINARY", stand_in(folder))
        with master:
            yield master


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    config = {"sign_pub_messages": True, "secrets_in_env": {"driver": "env"}}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VC_PASSWORD", "pä55 word")
        with bridged(tmp_path_factory.mktemp("bridge"), config) as master:
            yield master


@pytest.fixture
def master(running):
    with Router(running) as link:
        link.call("unregister", ids=link.call("keys")["ours"])
        register(link, HOSTS)
    (running.root / "recorded").write_text("")
    return running


@pytest.fixture
def link(master):
    with Router(master) as router:
        yield router


def register(link, ids):
    objects = [
        {"id": id_, "grains": {"id": id_, "os_family": "vSphere", "n": n}, "pillar": pack({"rack": f"r{n}"})}
        for n, id_ in enumerate(ids)
    ]
    return link.call("register", objects=objects)["refused"]


def publish(master, fun, tgt="esx*", **options):
    return master.client.pub(tgt, fun, timeout=60, **options)["jid"]


def load(job, id_, value=True):
    shape = {"cmd": "_return", "retcode": 0, "success": True, "fun_args": job["arg"]}
    return shape | {"id": id_, "jid": job["jid"], "fun": job["fun"], "return": value}


def synthetic(jid):
    job = {"jid": jid, "fun": "state.apply", "arg": ["test=True"], "tgt": HOSTS[0], "tgt_type": "glob"}
    return {"load": job | {"user": "halosphere"}, "return": load(job, HOSTS[0], "drifted")}


def answered(master, link, cli, args, ids):
    """Runs a CLI and answers its ping as `ids`."""
    with ThreadPoolExecutor() as pool, master.events() as events:
        done = pool.submit(cli, "--out=json", *args)
        job = link.job("test.ping")
        for id_ in ids:
            events.fire(f"salt/job/{job['jid']}/ret/{id_}", load(job, id_))
        return json.loads(done.result().stdout)


def recorded(master, what):
    lines = (master.root / "recorded").read_text().splitlines()
    return [data for kind, data in map(json.loads, lines) if kind == what]


def tree(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def check_the_rust_bus_client(master):
    starts = Path(master.config["sock_dir"], "halosphere", "starts")
    address = json.loads(wait_until(lambda: starts.exists() and starts.read_text()))["master"]["bus"]
    command = [TARGET / "debug" / "examples" / "bus-driver", json.dumps(address)]
    with master.events() as events, subprocess.Popen(command) as driver:
        try:
            events.wait("driver/ready")
            large = "x" * 900_000
            events.fire("driver/ask", {"at": datetime.datetime(2030, 1, 2), "bin": b"raw", "large": large})
            asked = events.wait("driver/answer").data["asked"]
        finally:
            driver.kill()
    assert (asked["at"], asked["bin"], asked["large"]) == ("2030-01-02T00:00:00.000000", "raw", large)


@pytest.mark.every_salt
def test_the_rust_bus_client_hears_the_master_and_is_heard(master):
    check_the_rust_bus_client(master)


@pytest.mark.every_salt
def test_registered_ids_are_targets_of_salts_own_tools(master, link):
    assert answered(master, link, master.salt, ["-G", "n:0", "test.ping"], HOSTS[:1]) == {HOSTS[0]: True}
    assert answered(master, link, master.salt, ["-I", "rack:r1", "test.ping"], HOSTS[1:]) == {HOSTS[1]: True}
    assert answered(master, link, master.run, ["manage.up"], HOSTS) == HOSTS


@pytest.mark.every_salt
def test_cached_data_comes_back_as_it_was_registered(link):
    pillar = {"bytes": b"\xff\x00", 7: [1.5, None, "é"]}
    blob = salt.payload.dumps(pillar)
    link.call("register", objects=[{"id": HOSTS[0], "grains": {"new": 1}, "pillar": blob}])
    cached = link.call("cached", ids=[HOSTS[0], "nobody", "../escape"])
    assert {id_: (data["grains"], unpack(data["pillar"])) for id_, data in cached.items()} == {
        HOSTS[0]: ({"new": 1}, pillar)
    }


@pytest.mark.every_salt
def test_a_key_that_is_not_ours_is_never_changed(master, link):
    pki = Path(master.config["pki_dir"])
    foreign = ["minions", "minions_denied", "minions_pre", "minions_rejected"]
    paths = [master.write(pki / state / state, "another key") for state in foreign]
    paths.append(master.write(pki / "minions_denied" / HOSTS[0], "a minion that asked for our id"))
    before = tree(pki)
    try:
        keys = link.call("keys")
        assert (keys["ours"], keys["foreign"], keys["uncached"]) == (HOSTS, foreign, [])
        assert keys["contested"] == HOSTS[:1]
        invalid = ["../master.pub", ".hidden", "", "UPPER", "x" * 300]
        assert sorted(register(link, foreign + invalid)) == sorted(foreign + invalid)
        assert link.call("cached", ids=foreign) == {}
        link.call("unregister", ids=foreign + invalid)
        assert tree(pki) == before

        paths.append(pki / "minions" / HOSTS[1])
        paths[-1].write_text("a minion's key, written over ours")
        link.call("unregister", ids=HOSTS)
        assert link.call("keys")["foreign"] == HOSTS + foreign
        assert link.call("cached", ids=HOSTS) == {}
        assert all(path.exists() for path in paths)
    finally:
        for path in paths:
            path.unlink()


def test_unregistering_leaves_nothing_and_does_not_rotate_the_key(master, link):
    link.call("unregister", ids=HOSTS)
    assert link.call("keys")["ours"] == []
    assert not list(Path(master.config["cachedir"]).rglob("esx*"))
    assert not Path(master.config["cachedir"], ".dfn").exists()
    private = Path(master.config["pki_dir"], "halosphere")
    assert (private.stat().st_mode & 0o777, os.listdir(private)) == (0o700, ["marker.pub"])


@pytest.mark.every_salt
def test_lost_cached_data_is_reported_until_it_is_registered_again(master, link):
    master.run("cache.clear_grains", HOSTS[0])
    assert link.call("keys")["uncached"] == HOSTS[:1]
    shutil.rmtree(Path(master.config["cachedir"], "pillar" if NEWEST else "minions"))
    assert link.call("keys")["uncached"] == HOSTS
    register(link, HOSTS)
    assert link.call("keys")["uncached"] == []


@pytest.mark.every_salt
def test_damaged_cached_data_counts_as_lost_and_all_of_it_is_found_at_once(master, link):
    ids = [f"many{number:02}" for number in range(3 * READ_PER_CALL)]
    register(link, ids)
    files = [path for path in Path(master.config["cachedir"]).rglob("*.p") if "/many" in str(path)]
    for path, junk in zip(files, itertools.cycle([b"\xc1", b"", b"\x07", b"\x82\xa1a"])):
        path.write_bytes(junk)
    assert sorted(link.call("cached", ids=ids + HOSTS)) == HOSTS
    assert wait_until(lambda: link.call("keys")["uncached"]) == ids


@pytest.mark.every_salt
def test_returns_reach_the_job_cache_and_the_jobs_returners(master, link):
    master.salt("--async", "--return=missing,recorder", "--return_kwargs={a: 1}", "esx*", "test.echo", "hi")
    job = link.job("test.echo")
    returners = {name: job[name] for name in ("ret", "ret_kwargs")}
    link.call("store_returns", returns=[load(job, id_, "hi") for id_ in HOSTS], **returners)

    looked_up = master.run("--out=json", "jobs.lookup_jid", job["jid"])
    assert json.loads(looked_up.stdout) == dict.fromkeys(HOSTS, "hi")
    assert [(ret["id"], ret["ret_kwargs"]) for ret in recorded(master, "return")] == [
        (id_, {"a": 1}) for id_ in HOSTS
    ]
    assert "Returner missing.returner could not be loaded" in master.log()


@pytest.mark.every_salt
def test_a_synthetic_job_is_listed_like_any_other(master, link):
    link.call("store_synthetic", jobs=[synthetic("20300101000000000001")])
    listed = json.loads(master.run("--out=json", "jobs.list_job", "20300101000000000001").stdout)
    assert (listed["Function"], listed["Minions"], listed["User"]) == ("state.apply", HOSTS[:1], "halosphere")
    assert listed["Result"][HOSTS[0]]["return"] == "drifted"


def test_a_stuck_returner_delays_nothing_else_and_its_reply_goes_to_no_later_process(master):
    job = {"jid": "20300101000000000002", "fun": "test.ping", "arg": []}
    hold = master.write("hold", "")
    with Router(master) as link:
        stuck = link.send("store_returns", returns=[load(job, HOSTS[0])], ret="recorder")
        link.call("store_returns", returns=[load(job, HOSTS[1])])
        published = link.call("publish", tgt="esx1*", tgt_type="glob", fun="test.arg", arg=[1])
        assert (link.job("test.arg")["jid"], published["minions"]) == (published["jid"], HOSTS[:1])
        assert link.call("keys")["ours"] == HOSTS
        assert stuck not in link.replies
    with Router(master) as link:
        next(link.ids)
        hold.unlink()
        link.call("store_returns", returns=[], ret="recorder")
        assert stuck not in link.replies
    assert [ret["id"] for ret in recorded(master, "return")] == HOSTS[:1]


def test_a_job_waits_for_a_rust_process_that_is_away(master):
    jid = publish(master, "test.version")
    with Router(master) as link:
        assert link.job("test.version")["jid"] == jid


@pytest.mark.every_salt
def test_publishing_to_nobody_gives_no_jid(link):
    assert link.call("publish", tgt=["nobody"], tgt_type="list", fun="test.ping", arg=[]) == {
        "jid": None,
        "minions": [],
    }


@pytest.mark.every_salt
def test_sdb_gives_the_value_or_names_the_fault(link):
    assert link.call("sdb", uri="sdb://secrets_in_env/VC_PASSWORD") == "pä55 word"
    with pytest.raises(CallError, match="holds no text"):
        link.call("sdb", uri="sdb://secrets_in_env/UNSET")
    with pytest.raises(CallError, match='profile "nowhere"'):
        link.call("sdb", uri="sdb://nowhere/key")


def test_a_job_event_from_a_minion_starts_nothing(master, link):
    forged = {"jid": "20300101000000000003", "fun": "test.forged", "arg": [], "tgt": "*", "tgt_type": "glob"}
    with Minion(master, "web1") as minion, master.events() as events:
        master.cmd(minion.id, "event.fire_master", [forged, f"salt/job/{forged['jid']}/new"])
        events.wait(f"salt/job/{forged['jid']}/new")
        publish(master, "test.true")
        link.job("test.true")
        assert "test.forged" not in [job["fun"] for job in link.jobs]
        assert link.call("cached", ids=["web1"])["web1"]["grains"]["id"] == "web1"
    Path(master.config["pki_dir"], "minions", "web1").unlink()


@pytest.mark.every_salt
def test_only_a_job_that_the_master_sealed_and_signed_is_taken(master, monkeypatch):
    old, new, strange = (salt.crypt.Crypticle.generate_key_string().encode() for _ in range(3))
    secret = multiprocessing.Array("c", old)
    monkeypatch.setattr(salt.master.SMaster, "secrets", {"aes": {"secret": secret}})
    signer = serialization.load_pem_private_key(
        Path(master.config["pki_dir"], "master.pem").read_bytes(), None
    )
    opts = master.opts()

    def message(fun, key, signed=None, **changes):
        sealed = salt.crypt.Crypticle(opts, key).dumps({"jid": "1", "fun": fun, "tgt": "*"})
        sig = signer.sign(signed or sealed, padding.PKCS1v15(), hashes.SHA224())
        envelope = {"enc": "aes", "load": sealed, "sig": sig, "sig_algo": "PKCS1v15-SHA224"}
        return salt.payload.dumps(envelope | changes)

    with zmq.Context() as context, context.socket(zmq.XPUB) as port:
        subscriber = Subscriber(dict(opts, publish_port=port.bind_to_random_port("tcp://127.0.0.1")))
        port.recv()
        taken = list(subscriber.jobs())
        secret.value = new
        for frame in [
            b"\x01",
            message("unsigned", new, sig=None),
            message("another's signature", new, signed=b"something else"),
            message("another key", strange),
            message("clear", new, enc="clear"),
            message("before the rotation", old),
            message("last", new),
        ]:
            port.send(frame)
        wait_until(lambda: taken.extend(job["fun"] for job in subscriber.jobs()) or "last" in taken)
        subscriber.sockets[0].close()
    assert taken == ["before the rotation", "last"]


@pytest.mark.every_salt
def test_filtering_key_rotation_a_tcp_bus_and_no_job_cache_work(tmp_path):
    config = {"zmq_filtering": True, "job_cache": False, "loop_interval": 1, "ipc_mode": "tcp"}
    with bridged(tmp_path, config) as master, Router(master) as link, master.events() as events:
        register(link, [*HOSTS, "doomed"])
        publish(master, "test.true")
        job = link.job("test.true")
        master.key("--yes", "--delete", "doomed")
        events.wait("key", lambda data: data.get("rotate_aes_key"))
        jid = publish(master, "test.false")
        assert link.job("test.false")["jid"] == jid
        assert link.jobs == []

        link.call("store_returns", returns=[load(job, HOSTS[0])])
        link.call("store_synthetic", jobs=[synthetic("20300101000000000004")])
        assert not list(Path(master.config["cachedir"]).rglob("return.p"))
        check_the_rust_bus_client(master)


@pytest.mark.every_salt
def test_another_transport_job_cache_and_cache_driver_work(tmp_path_factory):
    tmp_path = tmp_path_factory.mktemp("tcp")
    ports = dict(zip(["publish_port", "ret_port"], free_ports(2), strict=True))
    config = {
        "transport": "tcp",
        "transport_opts": {"zeromq": {"interface": "127.0.0.1", "sock_dir": str(tmp_path), **ports}},
        "master_job_cache": "recorder",
    }
    if NEWEST:
        config |= {"cache": "mmap_cache", "keys.cache_driver": "mmap_key"}
    with bridged(tmp_path, config) as master, Router(master) as link:
        assert register(link, HOSTS) == {}
        assert link.call("keys") == {
            "ours": HOSTS,
            "foreign": [],
            "minions": [],
            "uncached": [],
            "contested": [],
        }
        published = link.call("publish", tgt="n:1", tgt_type="grain", fun="test.true", arg=[])
        assert published["minions"] == HOSTS[1:]
        link.call("store_returns", returns=[load(link.job("test.true"), HOSTS[1])])
        link.call("store_synthetic", jobs=[synthetic("20300101000000000005")])
        assert [job["tgt"] for job in recorded(master, "job")] == ["n:1", HOSTS[0]]
        assert [ret["return"] for ret in recorded(master, "return")] == [True, "drifted"]
        link.call("unregister", ids=HOSTS[:1])
        assert link.call("keys")["ours"] == HOSTS[1:]


def test_a_master_with_no_zeromq_port_is_told_what_to_add(tmp_path):
    with bridged(tmp_path, {"transport": "tcp"}) as master:
        wait_until(lambda: "transport_opts:\n  zeromq:\n    interface: 127.0.0.1" in master.log())
