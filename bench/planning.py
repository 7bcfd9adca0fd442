"""A plan of a one-line edit of the baseline, which changes one option on every host."""

import json
import shutil
from collections.abc import Callable

from estate import Estate

OPTION = "UserVars.SuppressShellWarning"
EDIT = ("states/baseline/host/services.sls", rf"({OPTION}\n    - value:) 0", r"\1 1")


def planner(ours: Estate) -> Callable[[], int]:
    """Writes the candidate's files. What it returns makes the plan, and gives the number of right changes."""
    path, candidate = EDIT[0], ours.master.root / "candidate"
    shutil.copytree(ours.master.states, candidate / "states")
    (candidate / path).write_text(ours.workload.changed([EDIT]).files[path])

    def plan() -> int:
        printed = ours.run("halosphere", "plan", "--states", str(candidate / "states"), "--json")
        changes = json.loads(printed)["changes"]
        return len(changes) if all(change["path"].endswith(OPTION) for change in changes) else 0

    return plan
