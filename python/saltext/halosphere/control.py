"""The runners' client of the engine's control socket: one line of JSON each way."""

import json
import os
import socket
from collections.abc import Mapping
from typing import Any

from salt.exceptions import SaltRunnerError

from saltext.halosphere.startup import run_dir

#: The engine sends a space each second while it works on an answer, however long that takes.
MAX_SILENCE = 6


def ask(opts: Mapping[str, Any], command: str, /, **args: Any) -> Any:
    """Raises on any failure, which is the one way to make `salt-run` exit non-zero on every Salt line."""
    path = run_dir(opts) / "control.sock"
    try:
        with socket.socket(socket.AF_UNIX) as stream:
            stream.settimeout(MAX_SILENCE)
            stream.connect(os.fspath(path))
            stream.sendall(json.dumps({"command": command, "args": args}).encode() + b"\n")
            with stream.makefile("rb") as lines:
                reply = json.loads(lines.readline())
    except PermissionError:
        raise SaltRunnerError(f"Cannot open {path}. Run this as the master's user.") from None
    except (FileNotFoundError, ConnectionRefusedError):
        below = " A runner cannot reach the engine of a master below this one: run it there."
        raise SaltRunnerError(
            f"The Halosphere engine is not running (nothing listens at {path}). "
            "Check that the master is up, that its `engines` list has halosphere, and its log."
            + (below if opts.get("order_masters") else "")
        ) from None
    except (TimeoutError, BlockingIOError):
        raise SaltRunnerError(
            f"The Halosphere engine is not answering: it has been silent for {MAX_SILENCE} s, so it is "
            "frozen or overloaded. Kill the process `halosphere engine`, and the master starts another."
        ) from None
    except (OSError, ValueError) as error:
        raise SaltRunnerError(
            f"The Halosphere engine gave no answer ({error}). See the master's log."
        ) from None
    if "error" in reply:
        raise SaltRunnerError(reply["error"])
    return reply["ok"]
