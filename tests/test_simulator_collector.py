"""The simulator's property collector, and the inventory changes that it reports."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from pyVmomi import vim, vmodl

from support.vsphere import Simulator, wait

Query = vim.PropertyCollector


@pytest.fixture
def vc(binary):
    with Simulator(binary) as simulator:
        yield simulator


def through(obj, path, kind, paths):
    step = Query.TraversalSpec(type=type(obj), path=path)
    return Query.FilterSpec(
        objectSet=[Query.ObjectSpec(obj=obj, skip=True, selectSet=[step])],
        propSet=[Query.PropertySpec(type=kind, pathSet=paths)],
    )


def view_of(content, kind, paths, container=None):
    view = content.viewManager.CreateContainerView(container or content.rootFolder, [kind], True)
    return through(view, "view", kind, paths)


class Watch:
    def __init__(self, vc, *specs):
        self.collector, self.version = vc.content.propertyCollector.CreatePropertyCollector(), ""
        self.filters = [self.collector.CreateFilter(spec, False) for spec in specs]

    def page(self, seconds=0, limit=None):
        options = Query.WaitOptions(maxWaitSeconds=seconds, maxObjectUpdates=limit)
        page = self.collector.WaitForUpdatesEx(self.version, options)
        self.version = page.version if page else self.version
        return page

    def news(self, seconds=0):
        page = self.page(seconds)
        updates = [update for part in (page.filterSet if page else []) for update in part.objectSet]
        return {(update.kind, update.obj): {c.name: c.val for c in update.changeSet} for update in updates}


def watching(vc, kind, *paths, container=None):
    watch = Watch(vc, view_of(vc.content, kind, list(paths), container))
    assert watch.news()
    return watch


def in_background(vc, pool, watch):
    """Starts a wait, and returns once the simulator has it."""
    before = vc.stats()["calls"]["WaitForUpdatesEx"]
    future = pool.submit(watch.news, 60)
    while vc.stats()["calls"]["WaitForUpdatesEx"] == before and not future.done():
        time.sleep(0.01)
    return future


def test_updates_are_paged_across_filters(vc):
    specs = [view_of(vc.content, kind, ["name"]) for kind in (vim.HostSystem, vim.ComputeResource)]
    watch = Watch(vc, *specs)
    pages = [watch.page(limit=4), watch.page(limit=4)]
    assert [[len(part.objectSet) for part in page.filterSet] for page in pages] == [[4], [2, 2]]
    assert [bool(page.truncated) for page in pages] == [True, False]
    assert watch.page() is None


def test_a_retrieval_is_paged_and_a_token_works_once(vc):
    collector, spec = vc.content.propertyCollector, view_of(vc.content, vim.HostSystem, ["name"])
    first = collector.RetrievePropertiesEx([spec], Query.RetrieveOptions(maxObjects=4))
    last = collector.ContinueRetrievePropertiesEx(first.token)
    assert (len(first.objects), len(last.objects), last.token) == (4, 2, None)
    with pytest.raises(vmodl.fault.InvalidArgument):
        collector.ContinueRetrievePropertiesEx(first.token)


def test_a_stale_version_is_refused_and_the_empty_one_starts_again(vc):
    watch = watching(vc, vim.HostSystem, "name")
    watch.version = "41"
    with pytest.raises(vmodl.query.InvalidCollectorVersion):
        watch.page()
    watch.version = ""
    assert [kind for kind, _ in watch.news()] == ["enter"] * 6


def test_a_waiter_is_woken_with_only_what_changed(vc):
    watch, host = watching(vc, vim.HostSystem, "name", "config.service"), vc.host()
    with ThreadPoolExecutor() as pool:
        future = in_background(vc, pool, watch)
        vc.set_option(host, "Power.PerfBias", 1)
        host.configManager.serviceSystem.Start("ntpd")
        assert {key: list(changes) for key, changes in future.result().items()} == {
            ("modify", host): ["config.service"]
        }


def test_a_wait_ends_when_it_is_cancelled_or_its_session_ends(vc):
    watch = watching(vc, vim.HostSystem, "name")
    with ThreadPoolExecutor() as pool:
        for end, fault in [
            (watch.collector.CancelWaitForUpdates, vmodl.fault.RequestCanceled),
            (vc.expire_sessions, vim.fault.NotAuthenticated),
        ]:
            future = in_background(vc, pool, watch)
            end()
            with pytest.raises(fault):
                future.result()
    assert {"views": 0, "filters": 0}.items() <= vc.stats().items()


def test_a_host_enters_moves_and_leaves(vc):
    watch = watching(vc, vim.HostSystem, "parent")
    host = vc.add_host("new.lab.test")
    assert watch.news() == {("enter", host): {"parent": vc.cluster()}}
    with pytest.raises(vim.fault.DuplicateName):
        vc.add_host("new.lab.test", "cluster02")
    wait(host.EnterMaintenanceMode(0))
    wait(vc.datacenter().hostFolder.MoveInto([host]))
    assert type(watch.news()["modify", host]["parent"]) is vim.ComputeResource
    wait(vc.cluster("cluster02").MoveInto([host]))
    assert watch.news() == {("modify", host): {"parent": vc.cluster("cluster02")}}
    assert sorted(vc.all(vim.ComputeResource)) == ["cluster01", "cluster02"]
    wait(host.Destroy())
    assert watch.news() == {("leave", host): {}}


def test_what_a_folder_holds_moves_and_goes_with_it(vc):
    other = vc.content.rootFolder.CreateDatacenter("dc2")
    folder = other.hostFolder.CreateFolder("edge")
    resource = wait(folder.AddStandaloneHost(vim.host.ConnectSpec(hostName="e", force=False), None, True))
    (host,) = resource.host
    watch = watching(vc, vim.HostSystem, "name", container=vc.datacenter())
    wait(vc.datacenter().hostFolder.MoveInto([folder]))
    assert watch.news() == {("enter", host): {"name": "e"}}
    with pytest.raises(vmodl.fault.NotSupported):
        wait(folder.CreateFolder("inner").MoveInto([folder]))
    wait(folder.Destroy())
    assert watch.news() == {("leave", host): {}}


def test_names_are_escaped_and_unique_within_a_parent(vc):
    watch, vm = watching(vc, vim.VirtualMachine, "name"), vc.vm()
    vc.rename(vm, "a/b\\c%d <&>")
    assert watch.news() == {("modify", vm): {"name": "a%2fb%5cc%25d <&>"}}
    with pytest.raises(vim.fault.DuplicateName):
        vc.rename(vm, "vm0002")
    assert vc.add_vm("vm0002", folder=vc.datacenter().vmFolder.CreateFolder("other")).name == "vm0002"


def test_a_disconnected_host_has_no_config_and_takes_no_calls(vc):
    watch, host = watching(vc, vim.HostSystem, "runtime.connectionState", "config.lockdownMode"), vc.host()
    wait(host.Disconnect())
    assert watch.news()["modify", host] == {
        "runtime.connectionState": "disconnected",
        "config.lockdownMode": None,
    }
    assert (host.config, vc.vm().runtime.connectionState) == (None, "disconnected")
    with pytest.raises(vmodl.fault.HostNotConnected):
        vc.get_option(host, "Power.PerfBias")
    wait(host.Reconnect())
    assert watch.news()["modify", host]["config.lockdownMode"] == "lockdownDisabled"


def test_every_write_is_a_recent_task_that_names_its_user(vc):
    watch, host = Watch(vc, through(vc.content.taskManager, "recentTask", vim.Task, ["info"])), vc.host()
    vc.set_option(host, "Power.PerfBias", 1)
    (info,) = (changes["info"] for changes in watch.news().values())
    assert (info.descriptionId, info.entity) == ("option.OptionManager.updateValues", host)
    assert (info.state, info.reason.userName) == ("success", "VSPHERE.LOCAL\\operator")
    assert info.completeTime >= info.startTime
    services = host.configManager.serviceSystem
    for _ in range(200):
        services.Restart("ntpd")
    assert len(vc.content.taskManager.recentTask) == 200
    assert ("leave", info.task) in {**watch.news(), **watch.news(), **watch.news()}


def test_a_recursive_traversal_reaches_every_host(vc):
    again = [Query.SelectionSpec(name=name) for name in ("children", "folder", "hosts")]
    steps = [
        Query.TraversalSpec(name="children", type=vim.Folder, path="childEntity", selectSet=again),
        Query.TraversalSpec(name="folder", type=vim.Datacenter, path="hostFolder", selectSet=again),
        Query.TraversalSpec(name="hosts", type=vim.ComputeResource, path="host"),
    ]
    start = Query.ObjectSpec(obj=vc.content.rootFolder, selectSet=steps)
    properties = Query.PropertySpec(type=vim.HostSystem, pathSet=["name"])
    watch = Watch(vc, Query.FilterSpec(objectSet=[start], propSet=[properties]))
    assert len(watch.news()) == 6
    host = vc.add_host("new")
    assert watch.news() == {("enter", host): {"name": "new"}}


def test_a_property_that_is_not_pushed_shows_only_when_it_is_read(vc):
    host = vc.host()
    watch = Watch(vc, through(host.parent, "host", vim.HostSystem, ["name", "summary.overallStatus"]))
    watch.news()
    vc.push(host, "summary.overallStatus", False)
    vc.set_property(host, "summary.overallStatus", "red")
    vc.rename(host, "other")
    assert (list(watch.news().values()), host.summary.overallStatus) == ([{"name": "other"}], "red")
    vc.push(host, "summary.overallStatus", True)
    assert list(watch.news().values()) == [{"summary.overallStatus": "red"}]


def test_vcenter_settings_can_go_unpushed(vc):
    manager, query = vc.content.setting, vim.PropertyCollector
    properties = query.PropertySpec(type=vim.option.OptionManager, pathSet=["setting"])
    watch = Watch(vc, query.FilterSpec(objectSet=[query.ObjectSpec(obj=manager)], propSet=[properties]))
    watch.news()
    vc.push(None, "setting", False)
    vc.set_option(None, "event.maxAge", 7)
    assert not watch.news()
    vc.push(None, "setting", True)
    assert len(watch.news()) == 1
