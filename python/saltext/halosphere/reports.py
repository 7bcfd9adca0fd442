"""`halosphere report`, for the runner."""

import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from salt.exceptions import SaltRunnerError

from saltext.halosphere import binary, fleet


def ask(opts: Mapping[str, Any], query: Mapping[str, object], output: Mapping[str, object]) -> Any:
    """`query` has the times and filters, and `output` has `format`, `by` and `out`. None is left out."""
    query, output = _texts(query), _texts(output)
    if output:
        return _command(opts, {**query, **output})
    answer = fleet.ask(opts, "report", **{"as_of": None, **query})
    if query.keys() - {"as_of"} and "filters" not in answer:
        raise SaltRunnerError(
            "A running engine is too old for `since` and the filters. Restart every master after an upgrade."
        )
    if unmatched := answer.get("unmatched"):
        raise SaltRunnerError("\n".join([next(iter(unmatched.values())), *answer["problems"]]))
    return answer


def _texts(given: Mapping[str, object]) -> dict[str, str]:
    """Salt's command line reads an argument as YAML, so it can arrive as a date, a number or a list."""
    return {
        key: ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
        for key, value in given.items()
        if value is not None
    }


def _command(opts: Mapping[str, Any], flags: Mapping[str, object]) -> str | list[str]:
    """The text that the command prints; with `out`, the files that it wrote."""
    command = [str(binary.find()), "-c", str(Path(opts["conf_file"]).parent), "report"]
    command += [f"--{key.replace('_', '-')}={value}" for key, value in flags.items()]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    # 1 says only that the report is not clean.
    if done.returncode not in (0, 1):
        raise SaltRunnerError(done.stderr.strip().removeprefix("halosphere: "))
    return done.stdout.splitlines() if "out" in flags else done.stdout
