"""Time and traces in the simulator: slow tasks, lagging properties, events and the record of writes."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from pyVmomi import vim

from saltext.halosphere.demo.waiting import wait_until
from support.vsphere import Simulator, wait

ONE, OPERATOR = "esx0001.lab.test", "VSPHERE.LOCAL\\operator"


@pytest.fixture
def vc(binary):
    with Simulator(binary) as simulator:
        yield simulator


def policy(vc):
    return next(it.policy for it in vc.host_config("service").service if it.key == "TSM")


def test_a_slow_task_runs_among_the_recent_ones_and_takes_effect_at_its_end(binary):
    with Simulator(binary, "--task-ms", "EnterMaintenanceMode_Task=3600000") as vc:
        host, other = vc.host(), vc.host("esx0002.lab.test").configManager.serviceSystem
        task = host.EnterMaintenanceMode(0)
        for _ in range(201):
            other.Refresh()
        recent = vc.content.taskManager.recentTask
        assert (len(recent), recent[0], host.recentTask) == (201, task, [task])
        assert recent[-1].info.descriptionId == "host.ServiceSystem.refresh"
        assert (task.info.state, host.runtime.inMaintenanceMode) == ("running", False)
        assert vc.stats()["writes"] == {"EnterMaintenanceMode_Task": 1}
        vc.finish_tasks()
        wait(task)
        assert host.runtime.inMaintenanceMode


def test_a_slow_method_that_returns_no_task_keeps_its_caller_waiting(vc):
    host = vc.host()
    vc.task_time("UpdateServicePolicy")
    with ThreadPoolExecutor() as pool:
        call = pool.submit(host.configManager.serviceSystem.UpdatePolicy, "TSM", "on")
        try:
            wait_until(lambda: host.recentTask, what="the task to start")
            assert (policy(vc), call.done()) == ("off", False)
        finally:
            vc.finish_tasks()
    assert policy(vc) == "on"


def test_properties_lag_until_their_part_is_refreshed_or_the_lag_ends(vc):
    services = vc.host().configManager.serviceSystem
    vc.lag()
    services.UpdatePolicy("TSM", "on")
    vc.update_host_portgroup(ONE, vlanId=7)
    vc.set_drs(True)
    assert (policy(vc), vc.cluster().configurationEx.drsConfig.enabled) == ("off", False)
    services.Refresh()
    assert (policy(vc), vc.host_portgroup(ONE).spec.vlanId) == ("on", 0)
    vc.lag(20)
    assert (vc.host_portgroup(ONE).spec.vlanId, vc.cluster().configurationEx.drsConfig.enabled) == (7, True)
    services.UpdatePolicy("TSM", "off")
    wait_until(lambda: policy(vc) == "off", what="the lag to end")


def test_events_name_the_author_and_the_object(vc):
    host, vm = vc.host(), vc.vm()
    wait(vm.Reconfigure(vim.vm.ConfigSpec(annotation="x")))
    vc.set_drs(True, "cluster02")
    vc.content.customFieldsManager.AddFieldDefinition("owner")
    host.setCustomValue("owner", "ops")
    host.configManager.firewallSystem.EnableRuleset("syslog")
    vc.set_option(host, "Power.PerfBias", 1)
    machine, cluster, attribute, firewall = events = vc.events()
    assert {event.userName for event in events} == {OPERATOR}
    assert (type(machine), machine.vm.vm, machine.host.host) == (vim.event.VmReconfiguredEvent, vm, host)
    assert (type(cluster), cluster.computeResource.name) == (vim.event.ClusterReconfiguredEvent, "cluster02")
    assert (attribute.entity.entity, attribute.name, attribute.value) == (host, "owner", "ops")
    assert (firewall.eventTypeId, firewall.arguments[1].value) == (
        "esx.audit.net.firewall.config.changed",
        "syslog",
    )
    assert vc.content.eventManager.latestEvent.key == firewall.key
    by = vim.event.EventFilterSpec
    for spec, expected in [
        ({"entity": by.ByEntity(entity=host, recursion="self")}, [attribute, firewall]),
        ({"entity": by.ByEntity(entity=host.parent, recursion="all")}, [machine, attribute, firewall]),
        ({"eventTypeId": ["VmEvent", firewall.eventTypeId]}, [machine, firewall]),
        (
            {"time": by.ByTime(beginTime=cluster.createdTime, endTime=attribute.createdTime)},
            [cluster, attribute],
        ),
        ({"userName": by.ByUsername(systemUser=True)}, []),
    ]:
        assert [event.key for event in vc.events(**spec)] == [event.key for event in expected], spec


def test_a_held_host_tells_of_its_changes_and_names_nobody(vc):
    managers = vc.host().configManager
    vc.hold(ONE)
    managers.serviceSystem.Start("TSM-SSH")
    managers.firewallSystem.EnableRuleset("syslog")
    assert [(event.eventTypeId, event.userName, event.host.name) for event in vc.events()] == [
        ("esx.audit.ssh.enabled", "", ONE),
        ("esx.audit.net.firewall.config.changed", "", ONE),
    ]


def test_a_collector_pages_through_keys_that_go_negative_and_ends_with_its_session(vc):
    def keys(events):
        return [event.key for event in events]

    vm, most = vc.vm(), 2**31 - 1
    vc.next_event_key(most)
    vc.rename(vm, "a")
    collector = vc.content.eventManager.CreateCollectorForEvents(vim.event.EventFilterSpec())
    collector.SetCollectorPageSize(2)
    vc.rename(vm, "b")
    vc.rename(vm, "c")
    assert keys(collector.latestPage) == [-most, -most - 1]
    assert [keys(collector.ReadNextEvents(2)) for _ in range(3)] == [[most, -most - 1], [-most], []]
    collector.ResetCollector()
    assert keys(collector.ReadPreviousEvents(5)) == [most]
    assert vc.stats()["event_collectors"] == 1
    vc.disconnect()
    assert vc.stats()["event_collectors"] == 0


def test_the_record_of_writes_has_old_and_new_values_and_refusals(vc):
    services = vc.host().configManager.serviceSystem
    vc.set_option(ONE, "Power.PerfBias", 3)
    vc.set_option(None, "event.maxAge", 7)
    services.Start("TSM")
    services.Refresh()
    with pytest.raises(vim.fault.InvalidState):
        services.Stop("vmsyslogd")
    writes = vc.writes()
    assert [(it["method"], it["entity"], it["fault"], *it["changes"]) for it in writes] == [
        ("UpdateOptions", ONE, None, {"key": "Power.PerfBias", "old": 17, "new": 3}),
        ("UpdateOptions", "VpxSettings", None, {"key": "event.maxAge", "old": 30, "new": 7}),
        ("StartService", ONE, None, {"key": "TSM.running", "old": False, "new": True}),
        ("StopService", ONE, "InvalidState", {"key": "vmsyslogd.running", "old": True, "new": True}),
    ]
    assert {it["account"] for it in writes} == {vc.operator_user}
    assert writes[0]["started"] <= writes[0]["time"] < writes[1]["started"]
