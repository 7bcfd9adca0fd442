"""A plan of a one-line edit of the shipped baseline, beside a dry run of the same edit."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from estate import Estate
from jobs import TIMEOUT
from workload import host_ids

BASELINE = Path(__file__).parents[1] / "examples" / "baselines"
EDITED = "baseline/host/platform.sls"
OPTION = "Mem.ShareForceSalting"
OLD, NEW = (f"- name: {OPTION}\n    - value: {value}\n" for value in (2, 1))


def _apply_baseline(ours: Estate) -> None:
    """The options that the first host needs go to all in one write each, which saves minutes."""
    client, [first] = ours.master.client, host_ids(1)
    states = client.cmd(first, "state.apply", timeout=TIMEOUT)[first]
    changed = [state["changes"] for tag, state in states.items() if tag.endswith("advanced_config_present")]
    configs = {key: change["new"] for changes in changed for key, change in changes.items()}
    job = ["vmware_esxi.advanced_configs", "options"]
    client.cmd("esx*", "state.single", job, kwarg={"configs": configs}, timeout=TIMEOUT)
    client.cmd("esx*", "state.apply", timeout=TIMEOUT)


def measure(ours: Estate, rounds: int) -> dict[str, Any]:
    """The hosts are brought to the baseline first, so that neither side has other changes to work out."""
    master = ours.master
    for tree, root in (("pillar", master.pillar), ("states", master.states)):
        shutil.copytree(BASELINE / tree, root, dirs_exist_ok=True)
    _apply_baseline(ours)
    candidate = Path(shutil.copytree(master.states, master.root / "candidate"))
    edited = (candidate / EDITED).read_text().replace(OLD, NEW)
    (candidate / EDITED).write_text(edited)

    def plan() -> int:
        changes = json.loads(ours.run("halosphere", "plan", "--states", str(candidate), "--json"))["changes"]
        return len(changes) if all(change["path"].endswith(OPTION) for change in changes) else 0

    def through_cli() -> int:
        return ours.run("salt", "-t", str(TIMEOUT), "esx*", "state.apply", "test=True").count(f" {OPTION}:\n")

    def through_client() -> int:
        returns = master.client.cmd("esx*", "state.apply", ["test=True"], timeout=TIMEOUT)
        return sum(OPTION in state["changes"] for each in returns.values() for state in each.values())

    calls: dict[str, int] = {}

    def timed(work: Callable[[], int]) -> float:
        seconds, calls[work.__name__] = ours.time_answer(work, rounds, _is_read)
        return seconds

    figures: dict[str, Any] = {"hosts": ours.hosts, "plan": timed(plan)}
    master.write_state(EDITED, edited)
    # This waits for the edit to be noticed, whose recompiles the dry runs are not to pay for.
    through_client()
    figures["dry_run"] = {"cli": timed(through_cli), "client": timed(through_client)}
    return figures | {"reads": calls["plan"], "dry_run_reads": calls["through_client"]}


def _is_read(call: str) -> bool:
    return call.startswith(("Retrieve", "Query", "Refresh"))
