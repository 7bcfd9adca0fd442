"""Seeded SLS trees of ``test.*`` states joined by requisites, and what to compare in their returns.

graph = generate(7)
graph.write(file_root)
# state.apply graph.sls on two targets, with failhard=graph.failhard
assert differences(one, other, salt_line) == []

A graph never depends on chance or on Python's hash order. A few do not compile, or name a state
that does not exist, on purpose.
"""

import dataclasses
import random

import yaml

FUNCTIONS = (
    ["succeed_with_changes"] * 6
    + ["succeed_without_changes"] * 4
    + ["fail_with_changes", "fail_without_changes", "fail_without_changes", "nop"]
    + ["configurable_test_state", "show_notification"]
)
FORWARD = ["require", "watch", "onchanges", "onfail"] * 2 + [
    "require_any",
    "watch_any",
    "onchanges_any",
    "onfail_any",
    "onfail_all",
]
BACKWARD = ["require_in", "watch_in", "onchanges_in", "onfail_in"]
FAILED = "One or more requisite failed: "


@dataclasses.dataclass
class Graph:
    sls: str
    files: dict
    failhard: bool

    def write(self, root):
        for sls, body in self.files.items():
            (root / f"{sls}.sls").write_text(yaml.dump(body, Dumper=yaml.CSafeDumper, sort_keys=False))

    def __str__(self):
        return yaml.safe_dump(dataclasses.asdict(self), sort_keys=False, default_flow_style=None)


@dataclasses.dataclass
class _State:
    id: str
    sls: str
    module: str
    function: str
    args: dict = dataclasses.field(default_factory=dict)

    def add(self, requisite, reference):
        if reference not in self.args.setdefault(requisite, []):
            self.args[requisite].append(reference)

    def declaration(self):
        return {f"{self.module}.{self.function}": [{key: value} for key, value in self.args.items()]}


def generate(seed, modules=("test",)):
    """The graph of this seed. Its SLS names and IDs are its own, so many can share one file root."""
    rng = random.Random(seed)
    top, included, empty = f"g{seed}", f"g{seed}_inc", f"g{seed}_empty"
    count = rng.randint(2, 9)
    split = rng.choice([0, rng.randint(1, count - 1)])
    # Requisites mostly point down this list, so that most graphs have no cycle.
    states = [_state(rng, f"{top}-s{n}", included if n < split else top, modules) for n in range(count)]
    with_prereq = rng.random() < 0.35
    for _ in range(rng.randint(1, count + 3)):
        earlier, later = (states[n] for n in sorted(rng.sample(range(count), 2)))
        if rng.random() < 0.02:
            earlier, later = later, earlier
        _link(rng, earlier, later, with_prereq)
    if rng.random() < 0.04:
        rng.choice(states).add(rng.choice([*FORWARD[:-1], "listen"]), {"test": "nowhere"})
    if rng.random() < 0.03:
        rng.choice(states).add("require", {"sls": empty})
    # With `order`, a lowstate no longer shows which of two chained prereqs was declared first.
    for state in states:
        if not with_prereq and rng.random() < 0.15:
            state.args["order"] = rng.choice([1, 2, 5, "first", "last", -1])

    files = {top: {"include": [included, empty]}, included: {}, empty: {}}
    for state in rng.sample(states, count):
        files[state.sls][state.id] = state.declaration()
    if split and rng.random() < 0.15:
        state = states[rng.randrange(split)]
        files[top]["extend"] = {state.id: {state.module: [{"failhard": rng.random() < 0.5}]}}
    if rng.random() < 0.04:
        files[top]["exclude"] = [{"id": rng.choice(states).id}]
    return Graph(top, files, failhard=rng.random() < 0.1)


def _state(rng, state_id, sls, modules):
    state = _State(state_id, sls, rng.choice(modules), rng.choice(FUNCTIONS))
    if state.function == "configurable_test_state":
        state.args.update(result=rng.random() < 0.6, comment=rng.choice(["", "As told"]))
        state.args.update(rng.choice([{}, {}, {"changes": False}, {"warnings": "Mind"}]))
    elif state.function == "show_notification":
        state.args["text"] = "Hello"
    elif rng.random() < 0.1:
        state.args["comment"] = "Its own words"
    roll = rng.random()
    if roll < 0.15:
        state.args["name"] = f"name of {state_id}"
    elif roll < 0.25:
        state.args["names"] = [f"{state_id} b", f"{state_id} a"]
    if rng.random() < 0.08:
        state.args["failhard"] = rng.random() < 0.8
    if rng.random() < 0.08 and "changes" not in state.args:
        state.args["retry"] = {"attempts": rng.randint(1, 3), "interval": 0, "until": rng.random() < 0.8}
    return state


def _link(rng, earlier, later, with_prereq):
    roll = rng.random()
    if with_prereq and roll < 0.3:
        earlier.add("prereq", _exact(rng, later))
    elif with_prereq and roll < 0.4:
        later.add("prereq_in", {earlier.module: earlier.id})
    elif roll < 0.75:
        requisite = rng.choice(FORWARD)
        later.add(requisite, _any_form(rng, earlier, later))
        if requisite == "onfail" and rng.random() < 0.4:
            later.args["onfail_stop"] = False
    elif roll < 0.9:
        earlier.add(rng.choice(BACKWARD), _exact(rng, later))
    elif roll < 0.96:
        later.add("listen", rng.choice([_exact(rng, earlier), earlier.id]))
    else:
        earlier.add("listen_in", _exact(rng, later))


def _exact(rng, state):
    return {state.module: rng.choice([state.id, state.args.get("name", state.id)])}


def _any_form(rng, state, asker):
    forms = [_exact(rng, state)] * 4 + [state.id, {"id": state.id}, {state.module: f"*-?{state.id[-1]}"}]
    if "names" in state.args:
        forms.append({state.module: state.args["names"][0]})
    if state.sls != asker.sls:
        forms += [{"sls": state.sls}, {"sls": f"{state.sls[:-1]}[a-c]"}]
    return rng.choice(forms)


CYCLE = "Recursive requisites were found"


def comparable(returned, salt_line):
    """A return without its clock readings, and with what Salt takes from a set put in order."""
    if not isinstance(returned, dict):
        # Salt's compiler words a cycle from a set, so differently in each process.
        return [CYCLE if error.startswith(CYCLE) else error for error in returned]
    states = {}
    # Salt leaves its own marker in the return when `failhard` stops a requisite.
    for tag, state in ((tag, state) for tag, state in returned.items() if tag != "__FAILHARD__"):
        comment, changes = state["comment"], dict(state["changes"])
        if comment.startswith(FAILED):
            comment = FAILED + ", ".join(sorted(comment.removeprefix(FAILED).split(", ")))
        if salt_line >= 3008 and "Requisites with changes" in changes:
            changes["Requisites with changes"] = sorted(changes["Requisites with changes"])
        states[tag] = {"result": state["result"], "comment": comment, "changes": changes}
        # Salt drops the name, SLS and number of a result whose `changes` is no mapping.
        if "'Changes' should be a dictionary" not in comment:
            states[tag] |= {key: state.get(key) for key in ("name", "__run_num__", "warnings")}
            states[tag]["sls"] = None if "was not found in SLS" in comment else state.get("__sls__")
            states[tag]["ran"] = state.get("__state_ran__", True)
    return states


def differences(ours, salts, salt_line):
    """One line for each field in which two returns differ."""
    ours, salts = comparable(ours, salt_line), comparable(salts, salt_line)
    if not (isinstance(ours, dict) and isinstance(salts, dict)):
        return [] if ours == salts else [f"ours {ours!r}, Salt's {salts!r}"]
    lines = [
        f"{tag}: only in {'ours' if tag in ours else 'Salt'}" for tag in sorted(ours.keys() ^ salts.keys())
    ]
    for tag in (tag for tag in salts if tag in ours):
        fields = [field for field, value in salts[tag].items() if ours[tag].get(field) != value]
        lines += [f"{tag} {f}: ours {ours[tag].get(f)!r}, Salt's {salts[tag][f]!r}" for f in fields]
    return lines
