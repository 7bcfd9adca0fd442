"""The table that property paths are checked against is what pyvmomi declares. Run this file to rewrite it."""

import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from pyVmomi import VmomiSupport as vmomi

TABLE = Path(__file__).parents[1] / "src/settings/property/schema.txt"
HEADER = (
    f"# Each type, its base and its fields, read from pyvmomi {version('pyvmomi')} "
    "by tests/test_property_schema.py"
)
ROOTS = (
    "Folder Datacenter ClusterComputeResource HostSystem VirtualMachine "
    "VmwareDistributedVirtualSwitch Datastore"
)
# Families of hundreds of types, of which only the fields that all have are kept.
CLOSED = {"DynamicData", "DataObject", "ManagedObject", "MethodFault", "Event", "ApplyProfile"}


def generate():
    names = sorted(
        name for space, name in vmomi._wsdlDefMap.keys() | vmomi._wsdlTypeMap.keys() if space == "urn:vim25"
    )
    subtypes = {}
    for name in names:
        if not name.startswith("ArrayOf"):
            kind = vmomi.GetWsdlType("urn:vim25", name)
            subtypes.setdefault(kind.__bases__[0], []).append(kind)
    rows = {}

    def add(kind, with_subtypes=True):
        """The type's name, or - for a single value."""
        if not issubclass(kind, (vmomi.DataObject, vmomi.ManagedObject)) or not hasattr(kind, "_propList"):
            return "-"
        name = kind._wsdlName
        if name not in rows:
            row = rows[name] = [name, "managed" if issubclass(kind, vmomi.ManagedObject) else "data"]
            row.append(add(kind.__bases__[0], with_subtypes=False))
            for field in kind._propList:
                many = issubclass(field.type, list)
                of = "-" if field.flags & vmomi.F_LINK else add(field.type.Item if many else field.type)
                if field.name not in ("dynamicType", "dynamicProperty"):
                    row.append(f"{field.name}:{of}{'*' * many}")
        if with_subtypes and name not in CLOSED:
            for subtype in subtypes.pop(kind, []):
                add(subtype)
        return name

    for name in ROOTS.split():
        add(vmomi.GetWsdlType("urn:vim25", name))
    return "\n".join([HEADER, *(" ".join(rows[name]) for name in sorted(rows))]) + "\n"


def test_the_table_is_what_pyvmomi_declares():
    table = TABLE.read_text()
    if not table.startswith(HEADER):
        pytest.skip("the table was read from another release of pyvmomi")
    # Importing vSAN's types, as other tests do, alters pyvmomi's own.
    code = "import test_property_schema as it; print(it.generate(), end='')"
    assert table == subprocess.check_output(
        [sys.executable, "-c", code], cwd=Path(__file__).parent, text=True
    )


if __name__ == "__main__":
    TABLE.write_text(generate())
