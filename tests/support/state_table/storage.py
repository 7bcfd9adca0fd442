"""NFS, iSCSI, paths and datastores."""

from pyVmomi import vim

from support.state_table.networks import add_adapter
from support.state_table.row import MASK, SOAP, Row, absent, audit, drifts, host, made, moved, of

TWO, FOUR, SIX = host(2), host(4), host(6)
Hba = vim.host.InternetScsiHba
CHAP_SECRET, MUTUAL_SECRET = "chap-<Secret>&1", "mutual-Secret-2"


def storage(vc, esx):
    return vc.host(esx).configManager.storageSystem


def mounts(vc, esx):
    """The host's NFS volumes, by name."""
    found = vc.host_config("fileSystemVolume", esx).mountInfo
    return {it.volume.name: it for it in found if isinstance(it.volume, vim.host.NasVolume)}


def mount(vc, esx, name, server="203.0.113.140"):
    spec = vim.host.NasVolume.Specification(
        remoteHost=server, remotePath=f"/{name}", localPath=name, accessMode="readWrite", type="NFS"
    )
    return vc.host(esx).configManager.datastoreSystem.CreateNasDatastore(spec)


def nfs(name, args, held, expected):
    def holds(vc):
        if not (found := mounts(vc, TWO).get(name)):
            return False
        volume = found.volume
        servers = list(volume.remoteHostNames) or [volume.remoteHost]
        return (volume.type, servers, volume.remotePath, found.mountInfo.accessMode) == expected

    fields = {"present": True} | args | held
    return Row(
        "vmware_esxi.nfs_datastore_present",
        TWO,
        {"name": name} | args,
        made(**fields),
        holds,
        lambda vc: vc.host(TWO).configManager.datastoreSystem.RemoveDatastore(vc.datastore(name)),
        (fields, dict.fromkeys(fields)),
        f"nfs_datastores.{name}.present",
    )


def initiator(vc, esx):
    adapters = storage(vc, esx).storageDeviceInfo.hostBusAdapter
    return next((it for it in adapters if isinstance(it, Hba) and it.isSoftwareBased), None)


def add_storage_adapter(vc, esx, address):
    """On a switch with one uplink, as port binding needs."""
    vc.add_vswitch(esx, "storage", ["vmnic1"])
    vc.add_host_portgroup(esx, "iSCSI", "storage")
    return add_adapter(vc, esx, "iSCSI", address)


def iscsi(vc):
    if not (hba := initiator(vc, TWO)):
        return None
    chap, secrets = hba.authenticationProperties, vc.control("secrets", host=TWO)["chap"]
    return (
        [(it.address, it.port) for it in hba.configuredSendTarget],
        [row["Vmknic"] for row in vc.esxcli(TWO, "iscsi networkportal list", adapter=hba.device)],
        (chap.chapAuthenticationType, chap.chapName, secrets["secret"]),
        (chap.mutualChapAuthenticationType, chap.mutualChapName, secrets["mutual_secret"]),
    )


def add_target(vc, esx, address):
    storage(vc, esx).AddInternetScsiSendTargets(
        initiator(vc, esx).device, [Hba.SendTarget(address=address, port=3260)]
    )


def bind(vc, esx):
    vc.esxcli(esx, "iscsi networkportal add", adapter=initiator(vc, esx).device, nic="vmk1")


def luns(vc, esx):
    """Each device's paths and policy, by its name."""
    info = storage(vc, esx).storageDeviceInfo
    names = {it.key: it.canonicalName for it in info.scsiLun}
    return {names[it.lun]: it for it in info.multipathInfo.lun}


def set_policy(vc, esx, device, policy):
    chosen = vim.host.MultipathInfo.LogicalUnitPolicy(policy=policy)
    storage(vc, esx).SetMultipathLunPolicy(luns(vc, esx)[device].id, chosen)


def power(vc, esx):
    return vc.host(esx).configManager.powerSystem


PURE = "naa.624a9370000000000000000000000003"
ISCSI = {
    "enabled": True,
    "targets": ["192.0.2.140", "192.0.2.141:3261"],
    "bound_adapters": ["vmk1"],
    "chap": "required",
    "chap_name": "host",
    "chap_secret": CHAP_SECRET,
    "mutual_chap": "required",
    "mutual_chap_name": "array",
    "mutual_chap_secret": MUTUAL_SECRET,
}
TARGETS = ["192.0.2.140:3260", "192.0.2.141:3261"]

ROWS = [
    nfs(
        "isos",
        {"server": "203.0.113.140", "path": "/export/isos", "version": 3, "read_only": True},
        {"version": "3"},
        ("NFS", ["203.0.113.140"], "/export/isos", "readOnly"),
    ),
    nfs(
        "fast",
        {"server": ["203.0.113.141", "203.0.113.142"], "path": "/fast", "version": 4.1},
        {"server": "203.0.113.141,203.0.113.142", "version": "4.1"},
        ("NFS41", ["203.0.113.141", "203.0.113.142"], "/fast", "readWrite"),
    ),
    absent(
        "vmware_esxi.nfs_datastore_absent",
        FOUR,
        "old",
        "nfs_datastores",
        lambda vc: mount(vc, FOUR, "old"),
        lambda vc: "old" in mounts(vc, FOUR),
    ),
    Row(
        "vmware_esxi.iscsi_configured",
        TWO,
        ISCSI,
        moved(
            enabled=(False, True),
            targets=(None, TARGETS),
            bound_adapters=([], ["vmk1"]),
            chap=(None, "chapRequired"),
            chap_name=(None, "host"),
            chap_secret=(None, MASK),
            mutual_chap=(None, "chapRequired"),
            mutual_chap_name=(None, "array"),
            mutual_chap_secret=(None, MASK),
        ),
        lambda vc: (
            iscsi(vc)
            == (
                [("192.0.2.140", 3260), ("192.0.2.141", 3261)],
                ["vmk1"],
                ("chapRequired", "host", CHAP_SECRET),
                ("chapRequired", "array", MUTUAL_SECRET),
            )
        ),
        lambda vc: add_target(vc, TWO, "192.0.2.166"),
        drifts("targets", TARGETS, [*TARGETS, "192.0.2.166:3260"]),
        "iscsi.software.targets",
        SOAP,
        lambda vc: add_storage_adapter(vc, TWO, "192.0.2.12"),
    ),
    Row(
        "vmware_esxi.multipath_policy",
        FOUR,
        {"name": "*", "vendor": "PURE", "policy": "round_robin"},
        moved(**{f"{PURE}.policy": ("VMW_PSP_MRU", "VMW_PSP_RR")}),
        lambda vc: (
            [name for name, it in luns(vc, FOUR).items() if it.policy.policy == "VMW_PSP_RR"] == [PURE]
        ),
        lambda vc: set_policy(vc, FOUR, PURE, "VMW_PSP_MRU"),
        drifts(f"{PURE}.policy", "VMW_PSP_RR", "VMW_PSP_MRU"),
        f"multipath.{PURE}.policy",
    ),
    Row(
        "vmware_esxi.multipath_policy",
        TWO,
        {"name": PURE, "policy": "fixed"},
        moved(**{f"{PURE}.policy": ("VMW_PSP_MRU", "VMW_PSP_FIXED")}),
        lambda vc: isinstance(luns(vc, TWO)[PURE].policy, vim.host.MultipathInfo.FixedLogicalUnitPolicy),
        lambda vc: set_policy(vc, TWO, PURE, "VMW_PSP_RR"),
        drifts(f"{PURE}.policy", "VMW_PSP_FIXED", "VMW_PSP_RR"),
        f"multipath.{PURE}.policy",
    ),
    Row(
        "vmware_esxi.iscsi_configured",
        SIX,
        {"bound_adapters": []},
        moved(bound_adapters=(["vmk1"], [])),
        lambda vc: vc.esxcli(SIX, "iscsi networkportal list") == [],
        lambda vc: bind(vc, SIX),
        drifts("bound_adapters", [], ["vmk1"]),
        "iscsi_bindings.bound_adapters",
        prepare=lambda vc: [
            add_storage_adapter(vc, SIX, "192.0.2.16"),
            storage(vc, SIX).UpdateSoftwareInternetScsiEnabled(True),
            bind(vc, SIX),
        ],
    ),
    Row(
        "vmware_esxi.power_policy",
        FOUR,
        {"policy": "high_performance"},
        moved(policy=("dynamic", "static")),
        lambda vc: power(vc, FOUR).info.currentPolicy.shortName == "static",
        lambda vc: power(vc, FOUR).ConfigurePowerPolicy(3),
        drifts("policy", "static", "low"),
        "power_policy.policy",
    ),
    audit(
        "vmware_datastore.healthy",
        of("datastore", "esx0001-local"),
        {"min_free_percent": 20},
        lambda vc: (summary := vc.datastore("esx0001-local").summary).freeSpace * 5 > summary.capacity,
        lambda vc: vc.set_datastore("esx0001-local", free_percent=5),
        drifts("free_percent", {"min": 20}, 5),
    ),
]
