"""One view from a top master: a question goes down as a job, and signed answers come up as events."""

import json
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from salt.exceptions import SaltRunnerError

from saltext.halosphere import binary, control


def ask(opts: Mapping[str, Any], command: str, /, **args: Any) -> Any:
    """As `control.ask`, for `find`, `query`, `report` and `status`. It covers any masters below this one."""
    if not opts.get("order_masters"):
        return control.ask(opts, command, **args)
    folder = str(Path(opts["conf_file"]).parent)
    done = subprocess.run(
        [str(binary.find()), "-c", folder, "ask", "--python", sys.executable],
        input=json.dumps({"command": command, "args": args}),
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        raise SaltRunnerError(done.stderr.strip().removeprefix("halosphere: "))
    return json.loads(done.stdout)
