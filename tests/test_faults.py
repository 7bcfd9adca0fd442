"""After each fault the engine recovers by itself, on a real master. vCenter is simulated."""

import pytest

from saltext.halosphere.demo.lab import wait_until
from support import faults
from support.faults import OPTION, WANTED
from support.jobs import status


@pytest.fixture(scope="module")
def estate(binary):
    with faults.start(binary, 2) as estate:
        yield estate


@pytest.fixture(autouse=True)
def nothing_is_removed(estate):
    yield
    estate.events.sync()
    assert estate.events.seen("vsphere/*/removed") == []


def drift_to(estate, id_, value):
    def shows(data):
        return any(state["actual"] == value for state in data["states"])

    return estate.events.wait(f"vsphere/*/{id_}/drift", shows).data


def restore(estate, name):
    for id_ in estate.hosts(name):
        estate.vcenters[name].set_option(id_, OPTION, WANTED)
    estate.agree(name)


def meet(vc):
    wait_until(lambda: vc.stats()["faults_left"] == 0, what="the engine to meet the fault")


@pytest.mark.parametrize(("value", "fault"), list(enumerate(faults.FAULTS, 1)))
def test_a_change_made_while_loading_fails_is_reported_and_nothing_leaks(estate, value, fault):
    vc, id_ = estate.vcenters["vc1"], estate.hosts("vc1")[0]
    # The engine alone sends this element, and a new session makes it load again.
    vc.inject(fault, matching="<maxObjectUpdates>")
    vc.expire_sessions()
    meet(vc)
    vc.set_option(id_, OPTION, value)
    assert drift_to(estate, id_, value)["cause"] == "change"
    estate.wait_tidy("vc1")
    restore(estate, "vc1")


def test_a_login_whose_reply_is_cut_leaves_no_session(estate):
    vc = estate.vcenters["vc1"]
    vc.inject("cut", matching=f">{vc.user}<")
    vc.expire_sessions()
    meet(vc)
    estate.wait_tidy("vc1")


def test_a_view_is_freed_though_the_outage_outlasts_the_first_try(estate):
    vc, id_ = estate.vcenters["vc1"], estate.hosts("vc1")[0]
    estate.agree("vc1")
    manager = vc.options(id_)
    option = manager.QueryOptions(OPTION)[0]
    # Of the requests to come, those to the engine's collector fail: its next wait, then its clean-up.
    vc.inject("unavailable", times=4, matching='type="PropertyCollector">session')
    option.value = type(option.value)(6)
    manager.UpdateOptions([option])
    meet(vc)
    drift_to(estate, id_, 6)
    estate.wait_tidy("vc1")
    restore(estate, "vc1")


def test_a_vcenter_that_hangs_is_unknown_and_does_not_stop_another(estate):
    stuck, other = estate.vcenters["vc1"], estate.hosts("vc2")[0]
    stuck.inject("hang", times=10_000)
    stuck.expire_sessions()
    wait_until(lambda: status(estate.master)["vcenters"]["vc1"]["state"] == "down", what="vc1 to be down")
    estate.vcenters["vc2"].set_option(other, OPTION, 7)
    drift_to(estate, other, 7)
    wait_until(lambda: estate.judged(estate.hosts("vc1")[0]) == ["unknown"], what="an unknown host")
    stuck.inject(None, times=0)
    estate.agree("vc1")
    restore(estate, "vc2")


def test_drift_that_arose_while_the_engine_was_dead_is_a_change_and_its_session_is_ended(estate):
    id_ = estate.hosts("vc2")[1]
    with estate.engine_killed():
        estate.vcenters["vc2"].set_option(id_, OPTION, 8)
    assert drift_to(estate, id_, 8)["cause"] == "change"
    estate.wait_tidy("vc2")
    restore(estate, "vc2")
