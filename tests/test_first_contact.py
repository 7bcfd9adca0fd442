"""`doctor --deep`, with no master running. vCenter is simulated."""

import json

import pytest

from saltext.halosphere.demo.lab import Master
from support.baseline import esx
from support.jobs import printed
from support.vsphere import Simulator

KINDS = {"vcenter", "datacenter", "cluster", "esxi", "vm", "switch", "datastore"}
NAME, ADDRESS = "planted-name", "ds://192.0.2.77/planted-s3cret"


@pytest.fixture(scope="module")
def vc(binary):
    with Simulator(binary, "--hosts", 3, "--vms", 2) as vc:
        vc.set_property(vc.host(esx(3)), "summary.config.product.build", "99")
        yield vc


def doctor(vc, *args, **account):
    master = Master({"vcenters": {"vc1": vc.config(**account)}})
    try:
        master.write_config()
        return master.halosphere("doctor", *args)
    finally:
        master.close()


def test_every_kind_and_version_is_read_and_nothing_is_written(vc):
    vc.content  # noqa: B018 (the test's own session is open before the count)
    vc.reset_stats()
    before, done = vc.stats(), doctor(vc, "--deep", "--json")
    reads, after = printed(done)["reads"], vc.stats()
    assert [read for read in reads if read["outcome"] != "read"] == [] and done.returncode == 0
    assert {read["kind"] for read in reads} == KINDS
    hosts = [read for read in reads if read["kind"] == "esxi"]
    assert {read["object"] for read in hosts} == {esx(1), esx(3)}
    assert {"options", "accounts", "sshd", "certificate"} < {read["resource"] for read in hosts}
    assert after["writes"] == {} and not [name for name in after["calls"] if name.startswith("Refresh")]
    assert all(after[kind] == before[kind] for kind in ("soap_sessions", "rest_sessions"))


def test_refusals_and_strange_replies_are_shown_and_the_saved_file_names_nothing(vc, tmp_path):
    for datastore in [vc.datastore(), *(vc.datastore(f"esx{number:04}-local") for number in (1, 2, 3))]:
        for path, value in (("name", NAME), ("url", ADDRESS), ("accessible", None)):
            vc.set_property(datastore, f"summary.{path}", value)
    file = tmp_path / "saved.json"
    done = doctor(vc, "--save", str(file), user=vc.read_only_user, read_only=True)
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert done.returncode == 1 and any(line.startswith("health not understood") for line in lines)
    assert any(line.startswith("lockdown_exceptions refused") and "Global.Settings" in line for line in lines)

    saved = file.read_text()
    shape = next(read["shape"] for read in json.loads(saved)["reads"] if read["outcome"] == "not_understood")
    assert {"  name: text", "  url: text", "  capacity: whole number"} < set(shape)
    for private in (
        "planted",
        "192.0.2",
        "127.0.0.1",
        "lab.test",
        "vc1",
        "datastore1",
        vc.config()["password"],
    ):
        assert private not in saved
