"""Made the files beside it. In a built checkout of the release, with this checkout at $NEW:

PYTHONPATH=$NEW/tests scripts/dev-test --python -m released.make
"""

import json
import re
import shutil
import sqlite3
from contextlib import closing

from released import names, site
from released.site import HELD, HERE, MINION, NEVER_HELD, OPTION, WAIVED, WANTED, ask
from saltext.halosphere import binary
from saltext.halosphere.demo.lab import Minion, wait_until
from support.baseline import CLUSTER, DATACENTER, VCENTER, VM, Lab, set_extra_config
from support.vsphere import Simulator

#: Of a host's 1,150 options, these keep the recording small.
KEPT_OPTIONS = ("Security.", "Syslog.global.log", "UserVars.ESXiShell")
REQUEST = """<Envelope xmlns="http://schemas.xmlsoap.org/soap/envelope/"><Body>
<RetrieveProperties xmlns="urn:vim25"><_this type="PropertyCollector">propertyCollector</_this><specSet>
<propSet><type>{0}</type><all>true</all></propSet><objectSet><obj type="{0}">{1}</obj></objectSet>
</specSet></RetrieveProperties></Body></Envelope>"""
NAMESPACES = 'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"'
CAPTURED = {"host": HELD, "cluster": CLUSTER, "datacenter": DATACENTER, "vcenter": VCENTER, "vm": VM}
TOP = {"esx*": ["host", "lockout"], NEVER_HELD: ["unlock"], WAIVED: ["unlock"], MINION: ["web"]}
TOP |= {id_: [name] for name, id_ in CAPTURED.items() if name != "host"}
PRESENT = "vmware_esxi.advanced_config_present"
UNLOCK = "Security.AccountUnlockTime"
FILES = {
    "states/top.sls": json.dumps({"base": TOP}, indent=2),
    "states/lockout.sls": f"lockout: {{{PRESENT}: [name: {OPTION}, value: {WANTED}, control: AC-7]}}",
    "states/unlock.sls": f"unlock: {{{PRESENT}: [name: {UNLOCK}, value: 77, control: AC-8]}}",
    "states/web.sls": "site: test.nop",
    "pillar/top.sls": f"base: {{{WAIVED}: [waiver]}}",
    "pillar/waiver.sls": "halosphere: {waivers: [{control: AC-8, reason: agreed, expires: 2200-01-01}]}",
}


def record(vc):
    """Saves every object that can be reached from the service instance, as `govc object.save` does."""
    folder, headers = HERE / "estate", {"Cookie": vc.si._stub.cookie, "SOAPAction": "urn:vim25/8.0.3.0"}
    found, files = [("ServiceInstance", "ServiceInstance")], {}
    for kind, moid in found:
        _, reply = vc.request("POST", "/sdk", REQUEST.format(kind, moid), headers, vc.backstage_port)
        content = re.search(r"<returnval[^>]*>(.*)</returnval>", reply, re.S)
        if content and kind not in (
            "SessionManager",
            "TaskManager",
            "Task",
            "PropertyCollector",
            "ViewManager",
        ):
            text = content[1] if moid == "VpxSettings" or kind == "VirtualMachine" else trimmed(content[1])
            files[f"{len(files):04}-{kind}-{moid}.xml"] = (
                f"<ObjectContent {NAMESPACES}>{text}</ObjectContent>\n"
            )
            found += [
                it
                for it in dict.fromkeys(re.findall(r' type="(\w+)"[^>]*>([^<]+)<', text))
                if it not in found
            ]
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)


def trimmed(text):
    def keep(option):
        return option[0] if re.search("<key>(.*?)</key>", option[0])[1].startswith(KEPT_OPTIONS) else ""

    return re.sub(r"<(option|optionDef|OptionValue|OptionDef)\b[^>]*>.*?</\1>", keep, text, flags=re.S)


def write_files(lab, files):
    for path, text in files.items():
        lab.master.write(HERE / path, text.rstrip() + "\n")
        lab.master.write(path, text.rstrip() + "\n")


def live(lab):
    """Gives the store one of everything."""
    master, vc = lab.master, lab.vc
    captured = {
        f"states/{name}.sls": master.halosphere("capture", id_).stdout for name, id_ in CAPTURED.items()
    }
    write_files(lab, captured | FILES)
    lab.wait_status(HELD, "lockout", "compliant")
    lab.wait_status(NEVER_HELD, "unlock", "drifted")
    lab.wait_status(WAIVED, "unlock", "waived")
    with Minion(master, MINION):
        lab.call(MINION, "state.apply")
        wait_until(lambda: ask(lab, "find", "SLS@web")["ids"], what="the index")
    lab.call(HELD, "grains.setval", "rack", {"row": 4, "feeds": ["a", "b"]})
    vc.set_option(HELD, OPTION, WANTED + 1)
    lab.events.wait(f"vsphere/esxi/{HELD}/remediated")
    lab.events.wait(f"vsphere/esxi/{HELD}/compliant")
    set_extra_config(vc.vm(), "guestinfo.role", "db")
    lab.events.wait(f"vsphere/vm/{VM}/changed")
    master.halosphere("pause", "--reason", "change freeze")
    vc.set_option(HELD, OPTION, WANTED + 3)
    site.wait_mending(lab, held=1)
    wait_until(lambda: json.loads(site.journal(lab)[-1])["new"] == WANTED + 3, what="the journal")


def make_store():
    with Simulator(binary.find(), "--clusters", 1, "--hosts", 3, "--vms", 1) as vc:
        set_extra_config(vc.vm(), "isolation.tools.copy.disable", "TRUE")
        set_extra_config(vc.vm(), "guestinfo.password", "not a real one")
        record(vc)
    with Simulator(binary.find(), "--load", HERE / "estate") as vc, site.new_master(vc) as master:
        master.wait_ready()
        lab = Lab(master, vc, master.events())
        live(lab)
        moment = ask(lab, "report")["generated"]
        answers = {
            "journal": [json.loads(line) for line in site.journal(lab)],
            "history": lab.call(HELD, "drift.history"),
            "ids": [row["id"] for row in ask(lab, "inventory")],
            "report": wait_until(lambda: ask(lab, "report", "--as-of", moment)),
        }
        (HERE / "answers.json").write_text(json.dumps(answers, indent=1) + "\n")
        master.stop()
        record(vc)
        (HERE / "halosphere.db").unlink(missing_ok=True)
        with closing(sqlite3.connect(master.root / site.STORE)) as db:
            db.execute("VACUUM INTO ?", [str(HERE / "halosphere.db")])


def options(lab, noun, block):
    path = lab.master.write("block.conf", json.dumps(block))
    findings = ask(lab, "doctor", "--options", str(path))["findings"]
    return {f"{noun} {name}" for it in findings for name in names.accepted(it["message"])}


def make_names():
    with site.start(binary.find()) as lab:
        found = names.at_rest(lab) | options(lab, "option", {names.UNKNOWN: 1})
        found |= options(lab, "vcenter-option", {"vcenters": {"vc1": {names.UNKNOWN: 1}}})
        site.resume(lab)
        lab.events.wait(f"vsphere/esxi/{HELD}/compliant")
        lab.events.wait(f"vsphere/esxi/{HELD}/changed")
        found |= set(names.events(lab))
    (HERE / "names.txt").write_text("".join(f"{name}\n" for name in sorted(found)))


if __name__ == "__main__":
    make_store()
    make_names()
