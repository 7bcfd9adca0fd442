"""The state run gives what Salt's own gives, on the lowstate that Salt compiled."""

import collections
import copy
import json
import os

import pytest
import salt.config
import salt.state
import salt.utils.state
import salt.version

from drivers import ask
from support.graphs import Graph, comparable, differences, generate

pytestmark = pytest.mark.every_salt

LINE = salt.version.__saltstack_version__.major
SEEDS = range(int(os.environ.get("HALOSPHERE_GRAPHS", "200")))
PILLAR = {"flag": True, "count": 3, "text": "x", "blank": None, "list": [1], "map": {"inner": 0}}

# The same states in a module that has no mod_watch, as most of an object's modules have none.
PLAIN = "".join(
    f"\ndef {name}(name, **kwargs):\n    return __states__['test.{name}'](name, **kwargs)\n"
    for name in [
        "nop",
        "succeed_with_changes",
        "succeed_without_changes",
        "fail_with_changes",
        "fail_without_changes",
        "show_notification",
        "configurable_test_state",
    ]
)


class Minion:
    """Salt's compiler and run, in this process, on a file root of their own."""

    def __init__(self, root, graphs):
        for folder in ("states", "modules"):
            (root / folder).mkdir()
        (root / "modules" / "plain.py").write_text(PLAIN)
        for graph in graphs:
            graph.write(root / "states")
        config = {
            "id": "reference",
            "master": "127.0.0.1",
            "root_dir": str(root),
            "file_client": "local",
            "file_roots": {"base": [str(root / "states")]},
            "pillar_roots": {"base": []},
            "states_dirs": [str(root / "modules")],
            "renderer": "yaml",
        }
        (root / "minion").write_text(json.dumps(config))
        opts = salt.config.minion_config(str(root / "minion"))
        opts["grains"] = {"id": "reference", "os": "Linux", "os_family": "Linux", "kernel": "Linux"}
        self.highstate = salt.state.HighState(opts, initial_pillar=PILLAR)
        self.state = self.highstate.state

    def compile(self, graph):
        """The high data and the lowstate, made as show_lowstate makes it; None if Salt refuses the graph."""
        self.highstate.building_highstate.clear()
        high, errors = self.highstate.render_highstate({"base": [graph.sls]})
        assert not errors, graph
        low, errors = self.state.reconcile_extend(copy.deepcopy(high))
        errors += self.state.verify_high(low)
        low, more = self.state.requisite_in(low)
        if errors or more:
            return None
        chunks = self.state.compile_high_data(self.state.apply_exclude(low))
        if LINE >= 3008:
            chunks, errors = chunks
        return None if errors else (copy.deepcopy(high), json.loads(json.dumps(chunks)))

    def run(self, high, test, failhard):
        for opts in (self.state.opts, self.state.states.opts):
            opts.update(test=test, failhard=failhard)
        self.state.pre, self.state.active = {}, set()
        self.state.reset_run_num()
        high = copy.deepcopy(high)
        returned = self.state.call_high(high)
        return returned, 0 if salt.utils.state.check_result(returned, highstate=high) else 2


def compare(root, graphs):
    """Asserts that both runs agree on each graph, dry and for real. Returns Salt's returns."""
    minion = Minion(root, graphs)
    cases, jobs = [], []
    for graph in graphs:
        if not (compiled := minion.compile(graph)):
            continue
        high, chunks = compiled
        for test in (False, True):
            try:
                expected = minion.run(high, test, graph.failhard)
            except (UnboundLocalError, RecursionError, AttributeError):
                # Salt crashes on some cycles, on a lone onfail_all that points ahead, and on a bare ID
                # beside onfail_stop. The run must still answer.
                expected = None
            cases.append((graph, test, expected))
            options = {"test": test, "failhard": graph.failhard, "salt_line": LINE}
            jobs.append({"chunks": chunks, "rendered": list(graph.files), "pillar": PILLAR, **options})
    wrong = []
    for (graph, test, expected), ours in zip(cases, ask("run", jobs), strict=True):
        if expected:
            lines = differences(ours["return"], expected[0], LINE)
            lines += [f"retcode: ours {ours['retcode']}"] * (ours["retcode"] != expected[1])
            wrong += ["\n".join([f"test={test}", *lines, str(graph)])] * bool(lines)
    assert not wrong, f"{len(wrong)} runs differ; the shortest:\n" + "\n".join(sorted(wrong, key=len)[:3])
    return [expected[0] for _, _, expected in cases if expected]


def test_generated_graphs_give_salts_results_order_and_retcodes(tmp_path):
    returns = compare(tmp_path, [generate(seed, modules=("test", "test", "plain")) for seed in SEEDS])

    assert len(returns) > 2 * 0.6 * len(SEEDS), "too few graphs compiled and ran to prove much"
    comments = collections.Counter(s["comment"] for r in returns for s in comparable(r, LINE).values())
    reached = ["Watch statement", "One or more", "No changes detected", "onfail req", "onchanges reqs"]
    reached += ["Attempt 2", "would be retried", "mod_watch' was not found"]
    reached += ["Recursive requisite", "requisites were not found"] if LINE < 3008 else []
    assert [words for words in reached if not any(words in comment for comment in comments)] == []


def test_each_test_state_answers_as_salts_does(tmp_path):
    everything = ["flag", "count", "text", "blank", "list", "map", "map:inner", "absent"]
    types = ["present", "boolean", "integer", "string", "listing", "dictionary"]
    calls = [("check_pillar", {kind: everything, "verbose": True}) for kind in types]
    calls.append(("check_pillar", {"present": "text", "integer": "count"}))
    if LINE >= 3008:
        # There Salt masks the values before it checks them, and so takes every number for a string.
        calls = calls[:1]
    calls += [
        ("check_pillar", {"present": ["text"], "boolean": ["text"], "verbose": True}),
        ("configurable_test_state", {}),
        ("configurable_test_state", {"changes": False, "result": False, "warnings": ["a", "b"]}),
        ("succeed_with_changes", {"comment": ["two", "lines"], "parallel": False}),
        ("nop", {"comment": "unused", "control": "V-1", "severity": "high", "retry": False}),
        ("mod_watch", {"changes": {"a": 1}, "result": False}),
    ]
    if LINE >= 3007:
        calls.append(("configurable_test_state", {"result": False, "allow_test_mode_failure": True}))
    if LINE >= 3008:
        calls.append(("succeed_with_changes", {"no_log": True}))
    body = {
        f"s{n}": {f"test.{fun}": [{k: v} for k, v in args.items()]} for n, (fun, args) in enumerate(calls)
    }
    body["unknown"] = {"test.no_such_state": []}

    returns = compare(tmp_path, [Graph("each", {"each": body}, failhard=False)])

    assert [len(returned) for returned in returns] == [len(body)] * 2
