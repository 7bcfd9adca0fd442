"""Collects the names that a running engine offers, one to a line. The same code reads every release."""

import http.client
import inspect
import json
import re
from xml.etree import ElementTree

from released.site import HELD, MINION, NEVER_HELD, OPTION, WAIVED, WANTED, ask, journal, sql
from saltext.halosphere.demo.lab import wait_until
from saltext.halosphere.runners import halosphere, lowstate
from support.baseline import CLUSTER, DATACENTER, VCENTER, VM, by_id, sls
from support.vsphere import wait

UNKNOWN = "zzz"
JSON_COMMANDS = [
    ["status"],
    ["inventory"],
    ["report"],
    ["index"],
    ["index", "show", MINION],
    ["find", "SLS@web"],
    ["capture", CLUSTER],
    ["diff", HELD, NEVER_HELD],
    ["doctor"],
]


def accepted(refusal):
    """The names that the refusal of an unknown name lists."""
    listed = re.search(r"accepted: ([^)\n]*)", str(refusal))
    return listed[1].split(", ") if listed else []


def keys(value, path=""):
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from keys(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from keys(item, f"{path}[]")


def commands(lab, *words):
    name = " ".join(["command halosphere", *words])
    yield name
    if words == ("salt",):  # Its flags are Salt's.
        return
    text = lab.master.halosphere(*words, "-h").stdout
    for short, long, rest in re.findall(r"^ +(?:(-\w), )?(--[\w-]+)(.*(?:\n {8,}[^ -].*)*)", text, re.M):
        yield from (f"{name} {flag}" for flag in (short, long) if flag)
        for values in re.findall(r"\[possible values: ([^]]*)]", " ".join(rest.split())):
            yield from (f"{name} {long} {value}" for value in values.split(", "))
    for word in re.findall(r"^  (\w[\w-]*)", text.partition("Commands:")[2].partition("\n\n")[0], re.M):
        if word != "help":
            yield from commands(lab, *words, word)


def runners():
    for module in (halosphere, lowstate):
        for name, function in inspect.getmembers(module, inspect.isfunction):
            if not name.startswith("_") and function.__module__ == module.__name__:
                line = f"runner {module.__name__.rpartition('.')[2]}.{name}"
                yield line
                for place, parameter in enumerate(inspect.signature(function).parameters.values(), 1):
                    if parameter.kind is not parameter.VAR_KEYWORD:
                        yield f"{line} {place}:{parameter.name}"


def functions(lab):
    names = lab.call(HELD, "sys.list_functions")
    yield from (f"function {name}" for name in names)
    unknown = [[{"__kwarg__": True, UNKNOWN: 1}]] * len(names)
    for name, refusal in lab.master.cmd(HELD, names, unknown)[HELD]["ret"].items():
        yield from (f"function {name} {argument}" for argument in accepted(refusal))


def states(lab):
    names = lab.call(HELD, "sys.list_state_functions")
    yield from (f"state {name}" for name in names)
    own = [name for name in names if not name.startswith("test.")]
    lab.master.write_state("unknown.sls", sls({name: (name, {UNKNOWN: 1}) for name in own}))
    targets = [VCENTER, DATACENTER, CLUSTER, HELD, VM]
    for run in lab.master.cmd(targets, "state.apply", ["unknown"], {"test": True}, "list").values():
        for name, result in by_id(run["ret"]).items():
            yield from (f"state {name} {argument}" for argument in accepted(result["comment"]))


def outputs(lab):
    for command in JSON_COMMANDS:
        yield from (f"json {' '.join(command)} {key}" for key in keys(ask(lab, *command)))
    yield from (f"json journal {key}" for line in journal(lab) for key in keys(json.loads(line)))
    for function in ("drift.status", "drift.history", "grains.items"):
        yield from (f"json {function} {key}" for key in keys(lab.call(HELD, function)))
    header = lab.master.halosphere("report", "--format", "csv").stdout.lstrip("\ufeff").splitlines()[0]
    yield from (f"csv {place}:{column}" for place, column in enumerate(header.split(","), 1))
    for element in ElementTree.fromstring(lab.master.halosphere("report", "--format", "junit").stdout).iter():
        yield from (f"junit {element.tag} {name}".strip() for name in ["", *element.attrib])


def metrics(lab):
    scrape = http.client.HTTPConnection("127.0.0.1", lab.master.config["engines"][0]["halosphere"]["metrics"])
    scrape.request("GET", "/metrics")
    for line in scrape.getresponse().read().decode().splitlines():
        if not line.startswith("#"):
            yield f"metric {line.rpartition(' ')[0]}"
    scrape.close()


def events(lab):
    """Causes one event of each sort, and reads it as it was stored to be sent."""
    vc, host = lab.vc, lab.vc.host(WAIVED)
    steps = [
        (lambda: ask(lab, "pause"), ["engine/paused"]),
        (lambda: vc.set_option(HELD, OPTION, WANTED + 2), ["esxi/*/changed", "esxi/*/drift", "esxi/*/held"]),
        (
            lambda: ask(lab, "resume"),
            ["engine/resumed", "esxi/*/remediated", "esxi/*/compliant", "esxi/*/changed"],
        ),
        (lambda: wait(host.Disconnect()), ["esxi/*/disconnected", "esxi/*/unknown"]),
        (lambda: wait(host.Reconnect()), ["esxi/*/connected", "esxi/*/waived"]),
        (lambda: vc.rename(vc.vm(), "other"), ["vm/*/renamed"]),
        (lambda: vc.add_vm("new"), ["vm/*/added"]),
        (lambda: wait(vc.vm("new").Destroy()), ["vm/*/removed"]),
        (vc.stop, ["engine/vcenter_down"]),
        (vc.start, ["engine/vcenter_up"]),
    ]
    yield from _event(lab, "engine/ready", 0)
    for cause, tags in steps:
        [(last,)] = sql(lab, "SELECT max(sequence) FROM events")
        cause()
        for tag in tags:
            yield from _event(lab, tag, last)


def _event(lab, tag, after):
    query = "SELECT data FROM events WHERE sequence > ? AND tag GLOB ? ORDER BY sequence DESC"
    (data,), *_ = wait_until(lambda: sql(lab, query, after, f"vsphere/{tag}"), what=tag)
    return [f"event vsphere/{tag} {key}" for key in keys(json.loads(data))]


def at_rest(lab):
    """All but the events, with nothing changed."""
    return {*commands(lab), *runners(), *functions(lab), *outputs(lab), *metrics(lab), *states(lab)}
