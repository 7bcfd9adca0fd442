"""States on attached tags while tags cannot be read. vSphere is simulated."""

import pytest

from support.baseline import VM, by_id, sls, start
from support.vsphere import Simulator

GOLD = {"name": "gold", "category": "tier"}
FILES = {
    "states/top.sls": "base: {'vm.*': [vm]}",
    "states/vm.sls": sls({"not gold": ("vsphere.tag_detached", GOLD)}),
}
UNTAGGED = "vm.vc1.vm0002"


# One by one, and from the list of all tags.
@pytest.fixture(scope="module", params=[2, 12])
def lab(binary, request):
    with Simulator(binary, "--hosts", 1, "--vms", request.param) as vc:
        vc.tag(vc.vm(), "tier", "gold")
        with start(vc, FILES, {"tags_interval": 1}) as lab:
            yield lab


def wait_judged(lab):
    lab.wait_status(VM, "not gold", "drifted")
    lab.wait_status(UNTAGGED, "not gold", "compliant")


def test_an_account_that_loses_sight_of_tags_makes_them_unknown_and_keeps_the_grains(lab):
    wait_judged(lab)
    grains = lab.call(VM, "grains.get", "vsphere:tags")
    lab.vc.hide_tags()
    for vm in (VM, UNTAGGED):
        lab.wait_status(vm, "not gold", "unknown")
    assert (
        "no longer sees any tag" in by_id(lab.job(VM, "state.apply", test=True)["ret"])["not gold"]["comment"]
    )
    assert lab.call(VM, "grains.get", "vsphere:tags") == grains != []
    lab.vc.hide_tags(False)
    wait_judged(lab)


def test_they_are_unknown_while_the_rest_api_is_down(lab):
    wait_judged(lab)
    lab.vc.inject("unavailable", times=10_000, matching="/api/")
    lab.wait_status(UNTAGGED, "not gold", "unknown")
    lab.vc.inject(None)
    wait_judged(lab)
