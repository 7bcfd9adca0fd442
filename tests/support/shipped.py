"""What `halosphere init` writes, and what a master then says of each control."""

import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

from saltext.halosphere.demo.lab import wait_until

WORST_FIRST = ["drifted", "unknown", "not_checked", "compliant", "not_applicable"]


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def shipped(binary, bundle):
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([binary, "init", bundle, folder], check=True, capture_output=True)
        return files_in(Path(folder))


def states_of(lab, targets):
    answers = lab.master.cmd(targets, "drift.status", tgt_type="list")
    return [state for target in targets for state in answers[target]["ret"]["states"]]


def controls_by_status(states):
    """Each control is under the worst status of its states."""
    statuses, controls = defaultdict(list), defaultdict(set)
    for state in states:
        statuses[state.get("control") or state["state_id"]].append(state["status"])
    for control, own in statuses.items():
        controls[min(own, key=WORST_FIRST.index)].add(control)
    return controls


def settle(lab, targets, **expected):
    """Waits until exactly these controls have each status named. By default none is drifted or unknown."""
    expected, states = {"drifted": set(), "unknown": set()} | expected, []

    def wrong():
        states[:] = states_of(lab, targets)
        found = controls_by_status(states)
        return set().union(*(found[status] ^ set(controls) for status, controls in expected.items()))

    try:
        wait_until(lambda: not wrong() and states, 30, what="the verdicts")
    except TimeoutError:
        controls = wrong()
        odd = [state for state in states if (state.get("control") or state["state_id"]) in controls]
        raise AssertionError("\n".join(map(str, [sorted(controls), *odd]))) from None
    return states


def run(lab, targets, **options):
    """The results of one `state.apply`, by target and state id."""
    jobs = lab.master.cmd(targets, "state.apply", [], options, tgt_type="list")
    assert all(isinstance(jobs[target]["ret"], dict) for target in targets), jobs
    return {(target, state["__id__"]): state for target in targets for state in jobs[target]["ret"].values()}


def failures(results):
    return {
        state_id: state["comment"] for (_, state_id), state in results.items() if state["result"] is False
    }
