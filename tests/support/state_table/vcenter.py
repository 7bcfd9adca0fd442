"""Roles, permissions, tags, alarms and the appliance."""

from pyVmomi import vim

from support.state_table.clusters import named
from support.state_table.row import (
    DATACENTER,
    REST,
    VCENTER,
    Row,
    absent,
    audit,
    drifts,
    host,
    made,
    moved,
    of,
)

SYSTEM = {"System.Anonymous", "System.Read", "System.View"}
POWER = ["VirtualMachine.Interact.PowerOff", "VirtualMachine.Interact.PowerOn"]


def authorization(vc):
    return vc.content.authorizationManager


def role(vc, name):
    return named(authorization(vc).roleList, name)


def privileges(vc, name):
    return (found := role(vc, name)) and sorted(set(found.privilege) - SYSTEM)


def role_rows(module):
    name, old = f"{module} operator", f"old {module}"
    present = Row(
        f"{module}.role_present",
        VCENTER,
        {"name": name, "privilege_ids": [*POWER[::-1], "System.Read"]},
        made(privilege_ids=POWER),
        lambda vc: privileges(vc, name) == POWER,
        lambda vc: authorization(vc).UpdateRole(role(vc, name).roleId, name, POWER[:1]),
        drifts("privilege_ids", POWER, POWER[:1]),
        f"roles.{name}.privilege_ids",
    )
    return present, absent(
        f"{module}.role_absent",
        VCENTER,
        old,
        "roles",
        lambda vc: authorization(vc).AddRole(old, POWER),
        lambda vc: role(vc, old),
    )


def permissions(vc, entity):
    roles = {it.roleId: it.name for it in authorization(vc).roleList}
    found = authorization(vc).RetrieveEntityPermissions(entity, False)
    return {it.principal.lower(): (roles[it.roleId], it.group, it.propagate) for it in found}


def permit(vc, entity, principal, name, group=False):
    given = vim.AuthorizationManager.Permission(
        principal=principal, group=group, roleId=role(vc, name).roleId, propagate=True
    )
    authorization(vc).SetEntityPermissions(entity, [given])


def listed(vc, kind):
    """Every tag or category, by name."""
    found = [vc.rest("GET", f"{kind}/{id_}") for id_ in vc.rest("GET", kind)]
    return {it["name"]: it for it in found}


def describe(vc, kind, name, text):
    vc.rest("PATCH", f"{kind}/{listed(vc, kind)[name]['id']}", {"description": text})


def add_category(vc, name):
    body = {"name": name, "description": "", "cardinality": "MULTIPLE", "associable_types": []}
    return vc.rest("POST", "category", body)


def add_tag(vc, category, name):
    body = {"name": name, "description": "", "category_id": listed(vc, "category")[category]["id"]}
    return vc.rest("POST", "tag", body)


def has(vc, kind, name, **fields):
    return name in (found := listed(vc, kind)) and fields.items() <= found[name].items()


def tags_of(vc, entity):
    body = {"object_id": {"id": entity._moId, "type": entity._wsdlName}}
    ids = vc.rest("POST", "tag-association?action=list-attached-tags", body)
    return [vc.rest("GET", f"tag/{id_}")["name"] for id_ in ids]


def alarm(vc, name):
    return named([it.info for it in vc.content.alarmManager.GetAlarm(vc.content.rootFolder)], name)


def alarm_spec(name, event, enabled=True):
    trigger = vim.alarm.EventAlarmExpression(
        eventType=vim.event.EventEx, eventTypeId=event, objectType=vim.HostSystem, status="red"
    )
    expression = vim.alarm.OrAlarmExpression(expression=[trigger])
    return vim.alarm.AlarmSpec(name=name, description="", enabled=enabled, expression=expression)


def ssh_alarm(vc):
    found = alarm(vc, "SSH")
    return found and (found.enabled, [it.eventTypeId for it in found.expression.expression])


def appliance(vc):
    paths = ["ntp", "timesync", "logging/forwarding", "access/ssh", "access/shell"]
    *rest, shell = (vc.api("GET", f"appliance/{path}") for path in paths)
    return *rest, shell["enabled"]


AUDITORS, SSH = r"SITE\Auditors", "esx.audit.ssh.enabled"
CATEGORY = {"associable_types": ["HostSystem"], "cardinality": "SINGLE", "description": "Where it stands"}
APPLIANCE = {
    "ntp_servers": ([], ["b.site.test", "a.site.test"]),
    "time_sync": ("HOST", "NTP"),
    "syslog": ([], ["tls://log.site.test:6514"]),
    "ssh": (True, False),
    "shell": (False, True),
}
FORWARDING = [{"hostname": "log.site.test", "port": 6514, "protocol": "TLS"}]

ROWS = [
    *role_rows("vmware_vcenter"),
    *role_rows("vmware_esxi"),
    Row(
        "vsphere.permission_present",
        DATACENTER,
        {"name": AUDITORS, "role": "ReadOnly", "group": True, "propagate": True},
        made(role="ReadOnly", group=True, propagate=True),
        lambda vc: permissions(vc, vc.datacenter()) == {AUDITORS.lower(): ("ReadOnly", True, True)},
        lambda vc: permit(vc, vc.datacenter(), AUDITORS, "NoCryptoAdmin", True),
        drifts("role", "ReadOnly", "NoCryptoAdmin"),
        f"permissions.{AUDITORS.lower()}.role",
    ),
    absent(
        "vsphere.permission_absent",
        of("vm", "vm0004"),
        r"site\guest",
        "permissions",
        lambda vc: permit(vc, vc.vm("vm0004"), r"SITE\Guest", "Admin"),
        lambda vc: permissions(vc, vc.vm("vm0004")),
    ),
    Row(
        "vmware_tag.present_category",
        VCENTER,
        {"name": "rack"} | CATEGORY,
        made(**CATEGORY),
        lambda vc: has(vc, "category", "rack", **CATEGORY),
        lambda vc: describe(vc, "category", "rack", "?"),
        drifts("description", CATEGORY["description"], "?"),
        "tag_categories.rack.description",
        REST,
    ),
    absent(
        "vmware_tag.absent_category",
        VCENTER,
        "old",
        "tag_categories",
        lambda vc: add_category(vc, "old"),
        lambda vc: has(vc, "category", "old"),
        via=REST,
    ),
    Row(
        "vmware_tag.present",
        VCENTER,
        {"name": "gold", "category": "tier", "description": "Fast"},
        made(description="Fast"),
        lambda vc: has(
            vc, "tag", "gold", description="Fast", category_id=listed(vc, "category")["tier"]["id"]
        ),
        lambda vc: describe(vc, "tag", "gold", "Slow"),
        drifts("description", "Fast", "Slow"),
        "tags.tier/gold.description",
        REST,
        lambda vc: add_category(vc, "tier"),
    ),
    absent(
        "vmware_tag.absent",
        VCENTER,
        "tin",
        "tags",
        lambda vc: add_tag(vc, "tier", "tin"),
        lambda vc: has(vc, "tag", "tin"),
        {"category": "tier"},
        path="tags.tier/tin.present",
        via=REST,
    ),
    Row(
        "vsphere.tag_attached",
        host(1),
        {"name": "silver", "category": "tier"},
        made(),
        lambda vc: tags_of(vc, vc.host(host(1))) == ["silver"],
        lambda vc: vc.tag(vc.host(host(1)), "tier", "silver", attach=False),
        drifts("present", True, None),
        "attached_tags.tier/silver.present",
        REST,
        lambda vc: add_tag(vc, "tier", "silver"),
    ),
    absent(
        "vsphere.tag_detached",
        of("vm", "vm0004"),
        "silver",
        "attached_tags",
        lambda vc: vc.tag(vc.vm("vm0004"), "tier", "silver"),
        lambda vc: tags_of(vc, vc.vm("vm0004")),
        {"category": "tier"},
        path="attached_tags.tier/silver.present",
        via=REST,
    ),
    Row(
        "vmware_vcenter.alarm_present",
        VCENTER,
        {"name": "SSH", "event": SSH, "enabled": True},
        made(event=[SSH], enabled=True),
        lambda vc: ssh_alarm(vc) == (True, [SSH]),
        lambda vc: alarm(vc, "SSH").alarm.Reconfigure(alarm_spec("SSH", SSH, False)),
        drifts("enabled", True, False),
        "alarms.SSH.enabled",
    ),
    absent(
        "vmware_vcenter.alarm_absent",
        VCENTER,
        "noise",
        "alarms",
        lambda vc: vc.content.alarmManager.Create(vc.content.rootFolder, alarm_spec("noise", SSH)),
        lambda vc: alarm(vc, "noise"),
    ),
    Row(
        "vmware_vcenter.appliance_configured",
        VCENTER,
        {field: new for field, (_, new) in APPLIANCE.items()},
        moved(**APPLIANCE),
        lambda vc: appliance(vc) == (["b.site.test", "a.site.test"], "NTP", FORWARDING, False, True),
        lambda vc: vc.api("PUT", "appliance/access/ssh", {"enabled": True}),
        drifts("ssh", False, True),
        "appliance.ssh",
        REST,
    ),
    audit(
        "vmware_vcenter.rest_matches",
        VCENTER,
        {"name": "/api/appliance/system/global-fips", "field": "enabled", "accept": {"one_of": [False]}},
        lambda vc: vc.api("GET", "appliance/system/global-fips") == {"enabled": False},
        lambda vc: vc.api("PUT", "appliance/system/global-fips", {"enabled": True}),
        ({"one_of": [False]}, True),
    ),
]
