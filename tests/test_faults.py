"""After each fault of a vCenter the engine recovers by itself, on a real master. vCenter is simulated.

Most of a scenario is spent waiting, so each has a vCenter of its own and all run at once. Every one ends with
`Site.settle`, which also fails on a false `removed` or `compliant`, and `Site.wait_tidy`.
"""

from concurrent.futures import ThreadPoolExecutor

import pytest
from pyVmomi import vim

from saltext.halosphere.demo.lab import wait_until
from support import faults
from support.faults import LOAD, OPTION, PAGES, UNLOCKED, WANTED
from support.jobs import values

SCENARIOS = {}


def scenario(**options):
    return lambda play: SCENARIOS.setdefault(play.__name__, (play, options))


def unseen_change(site, fault, **where):
    """The load that meets the fault is the first that could show the change."""
    site.vc.stop()
    for id_, host in site.hosts.items():
        site.lock(id_, UNLOCKED if host.wrong else "normal")
    site.vc.inject(fault, **{"matching": LOAD, **where})
    site.vc.start()
    site.meet()
    site.settle()
    site.wait_tidy()


@scenario(timeout=5)
def a_request_that_is_refused_or_dropped_loses_no_change(site):
    for fault in ("unavailable", "drop", "hang"):
        unseen_change(site, fault)


@scenario()
def a_damaged_reply_loses_no_change(site):
    for fault in ("cut", "malformed", "lost"):
        unseen_change(site, fault)


@scenario()
def a_fault_between_pages_loses_no_change(site):
    for fault, page in (("unavailable", 2), ("cut", PAGES - 1)):
        unseen_change(site, fault, after=page)


@scenario()
def paging_that_stops_early_is_carried_on(site):
    for page in (0, PAGES - 2):
        unseen_change(site, "last_page", after=page)


@scenario()
def a_page_that_leaves_out_settings_does_not_leave_the_old_ones_in_force(site):
    unseen_change(site, "omit", after=PAGES - 1)
    site.wait_error("leaves out esx")


@scenario()
def a_page_that_leaves_out_a_folder_or_a_new_host_is_found_out(site):
    site.reload("omit", after=1)
    site.wait_error("leaves out")
    site.settle()
    site.vc.stop()
    site.add("new")
    site.vc.page(None)
    site.vc.inject("omit", matching=LOAD)
    site.vc.start()
    site.settle()
    assert "leaves out" in site.health()["last_error"]


def leave_out_the_next_update(site):
    site.vc.page(1)
    site.vc.inject("omit", matching="<WaitForUpdatesEx")
    # The fault is for the wait that follows this change. Should it take the change too, the sweep finds that.
    site.set_option(min(site.hosts), 3)
    site.meet()


@scenario()
def a_host_whose_arrival_was_left_out_is_found_by_the_next_count(site):
    leave_out_the_next_update(site)
    site.add("new")


@scenario()
def a_host_whose_departure_was_left_out_is_found_by_the_next_count(site):
    leave_out_the_next_update(site)
    site.remove(max(site.hosts))


@scenario()
def a_host_that_no_view_holds_is_not_removed_while_it_exists(site):
    first = min(site.hosts)
    site.vc.stop()
    site.vc.hide(first)
    site.vc.start()
    site.wait_down(f"leaves out {first}")
    site.vc.hide()


@scenario()
def an_inventory_that_turns_empty_removes_nothing(site):
    site.vc.hide(everything=True)
    site.wait_down("empty inventory")
    site.lock(min(site.hosts))
    site.vc.hide()


@scenario()
def a_restart_loses_none_of_the_changes_made_meanwhile(site):
    site.add("third"), site.add("fourth")
    site.settle()
    first, second, third, fourth = site.hosts
    site.vc.stop()
    site.wait_down("Connection refused")
    site.estate.events.wait(f"vsphere/esxi/{first}/unknown")
    site.lock(first), site.remove(second), site.rename(third, "renamed"), site.move(fourth), site.add("fifth")
    site.vc.start()
    assert site.estate.events.wait(f"vsphere/esxi/{first}/drift").data["cause"] == "change"


@scenario(timeout=5)
def a_hang_makes_its_objects_unknown(site):
    site.vc.inject("hang", times=10_000)
    site.vc.expire_sessions()
    site.wait_down("did not answer within 5 s")
    for id_ in site.hosts:
        site.estate.events.wait(f"vsphere/esxi/{id_}/unknown")
    site.vc.inject(None, times=0)


@scenario()
def a_login_whose_reply_is_lost_leaves_no_session(site):
    site.reload("lost", "<Login")


@scenario(auditor=True, timeout=5)
def a_damaged_or_late_login_leaves_no_session_even_for_an_account_that_may_not_end_one(site):
    for fault in ("cut", "late"):
        site.reload(fault, "<Login")
        site.wait_tidy()


@scenario(auditor=True)
def a_collector_or_a_view_whose_name_never_arrived_is_freed(site):
    for fault, method in (("cut", "<CreatePropertyCollector"), ("lost", "<CreateContainerView")):
        site.reload(fault, method)
        site.lock(min(site.hosts), "strict" if fault == "cut" else "normal")
        site.settle()
        site.wait_tidy()


@scenario()
def a_view_is_freed_though_the_outage_outlasts_the_first_try(site):
    # Of the requests to come, those to the engine's collector fail: its next wait, then its clean-up.
    site.vc.inject("unavailable", times=4, matching='type="PropertyCollector">session')
    site.lock(min(site.hosts))
    site.meet()


@scenario()
def paging_without_end_and_a_reply_past_the_limit_are_refused(site):
    site.vc.inject("endless", times=10_000, matching=LOAD)
    site.vc.expire_sessions()
    site.wait_down("more than 100 empty pages")
    site.reload("huge")
    site.wait_error("is over 16 MiB")
    site.settle()
    site.reload("huge", "/tagging/tag")
    site.wait_error("its reply cannot be read: it is over 32 MiB")


def one_round_of_the_sweep_finds_it(site):
    first = min(site.hosts)
    site.set_on_host(first, 3)
    site.vc.reset_stats()
    wait_until(lambda: site.vc.stats()["calls"].get("QueryOptions", 0) >= len(site.hosts), what="a round")
    site.vc.deny("QueryOptions")
    (state,) = site.estate.events.wait(f"vsphere/esxi/{first}/drift").data["states"]
    assert (state["actual"], state["cause"]) == (3, "change")
    site.vc.deny("QueryOptions", denied=False)


@scenario(auditor=True)
def one_round_of_the_sweep_finds_an_unpushed_change_with_a_read_only_account(site):
    one_round_of_the_sweep_finds_it(site)


@scenario()
def one_round_of_the_sweep_finds_an_unpushed_change(site):
    one_round_of_the_sweep_finds_it(site)


@scenario()
def the_sweep_has_vcenter_look_at_services_and_time(site):
    first = min(site.hosts)
    site.vc.hold(first)
    managers = site.vc.host(first).configManager
    managers.serviceSystem.StartService("TSM-SSH")
    managers.dateTimeSystem.UpdateConfig(vim.host.DateTimeConfig(ntpConfig=vim.host.NtpConfig(server=["a"])))
    for path in ("services.TSM-SSH.running", "ntp.servers"):
        wait_until(
            lambda path=path: site.estate.events.seen(f"*/{first}/changed", lambda data: path in str(data)),
            what=f"a change of {path}",
        )


def play(name, site):
    SCENARIOS[name][0](site)
    site.settle()
    site.wait_tidy()


@pytest.fixture(scope="module")
def chosen(request):
    """The short name of the vCenter of each scenario that this run includes."""
    ours = [item for item in request.session.items if item.module is request.module]
    names = [item.callspec.params["name"] for item in ours if hasattr(item, "callspec")]
    return {name: f"vc{number}" for number, name in enumerate(names)}


@pytest.fixture(scope="module")
def estate(binary, chosen):
    vcenters = {short: SCENARIOS[name][1] for name, short in chosen.items()}
    vcenters |= {"sound": {}, "stuck": {"timeout": 3600, "max_calls": 1}}
    engine = {"sweep_interval": 12, "tags_interval": 3600}
    with faults.start(binary, vcenters, engine) as estate, estate.master.events() as estate.events:
        yield estate


@pytest.fixture(scope="module")
def outcomes(estate, chosen):
    with ThreadPoolExecutor(len(chosen)) as pool:
        return {name: pool.submit(play, name, estate.sites[short]) for name, short in chosen.items()}


@pytest.mark.parametrize("name", SCENARIOS)
def test_that(outcomes, name):
    outcomes[name].result()


def test_a_killed_engine_leaves_no_session_misses_no_drift_and_waits_for_no_vcenter_that_hangs(estate):
    master, sound, stuck = estate.master, estate.sites["sound"], estate.sites["stuck"]
    unpushed, changed = sound.hosts
    sound.set_on_host(unpushed, 4)
    sound.settle()
    wait_until(lambda: sound.vc.stats()["rest_sessions"] == 0, what="the session for tags to end")
    with estate.engine_killed():
        sound.lock(changed)
        stuck.vc.inject("hang", times=10_000)
    assert estate.events.wait(f"vsphere/esxi/{changed}/drift").data["cause"] == "change"
    sound.settle()
    sound.wait_tidy()
    wait_until(lambda: sound.vc.stats()["rest_sessions"] == 0, what="no session for tags")
    assert list(values(master, "*.sound.*", "test.ping").values()) == [True] * 4
    assert stuck.health()["state"] == "loading"


def test_jobs_that_wait_for_one_vcenter_hold_up_none_for_another(estate):
    master, sound, stuck = estate.master, estate.sites["sound"], estate.sites["stuck"]
    stuck.vc.inject(None, times=0)
    stuck.vc.stop(), stuck.vc.start()
    wait_until(lambda: stuck.health().get("state") == "up", what="the vCenter to load")
    stuck.settle()
    stuck.vc.inject("hang", times=10_000)
    jids = [master.client.cmd_async("esx*.stuck.test", "state.apply") for _ in range(4)]
    wait_until(lambda: stuck.vc.stats()["faults_left"] < 10_000, what="a call to hang")
    first = min(sound.hosts)
    sound.vc.hold(first, False)
    sound.set_option(first, 5)
    assert master.cmd(first, "state.apply")[first]["retcode"] == 0
    assert sound.vc.get_option(first, OPTION) == WANTED
    estate.events.wait(f"vsphere/esxi/{first}/compliant")
    assert all(jids) and not any(estate.events.seen(f"salt/job/{jid}/ret/*") for jid in jids)
