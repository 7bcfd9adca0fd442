"""The program that runs one file of grains providers. It reads and writes one JSON value a line.

The first request holds the file and is answered with the names of its public functions. Each later one calls
a function. Every request has a limit, at which the kernel ends this process, even if its parent has gone.
"""

import inspect
import json
import os
import signal
import sys
import types
from typing import Any

MAX_BYTES = 64 << 10
MAX_DEPTH = 32


def _load(module: types.ModuleType, path: str, source: str) -> list[str]:
    module.__file__ = path
    sys.modules[module.__name__] = module
    exec(compile(source.encode("latin-1"), path, "exec"), vars(module))
    return [
        name
        for name, value in vars(module).items()
        if not name.startswith("_")
        and inspect.isfunction(inspect.unwrap(value))
        and value.__module__ == module.__name__
    ]


def _checked(grains: object) -> object:
    if not isinstance(grains, dict):
        raise TypeError(f"it returned {type(grains).__name__}, and must return a dict")
    if not all(isinstance(key, str) for key in grains):
        raise TypeError("the names of its grains must be text")
    # Piece by piece, as parts that repeat may stand for gigabytes.
    size = depth = 0
    for piece in json.JSONEncoder(allow_nan=False, ensure_ascii=False).iterencode(grains):
        size += len(piece.encode())
        if piece not in ("[]", "{}"):
            depth += piece.startswith(("[", "{")) - (piece in ("]", "}"))
        if size > MAX_BYTES:
            raise ValueError(f"its grains are larger than {MAX_BYTES >> 10} KiB")
        if depth > MAX_DEPTH:
            raise ValueError(f"its grains are nested more than {MAX_DEPTH} deep")
    return grains


def main() -> None:
    del sys.path[0]  # this package's folder
    requests, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    # A provider that prints or reads must not touch the conversation.
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    module = types.ModuleType("grains_provider")
    for line in requests:
        request = json.loads(line)
        signal.setitimer(signal.ITIMER_REAL, request["limit"])
        answer: dict[str, Any]
        try:
            if "source" in request:
                answer = {"ok": _load(module, request["path"], request["source"])}
            else:
                answer = {"ok": _checked(getattr(module, request["function"])(request["grains"]))}
        except BaseException as error:
            answer = {"error": f"{type(error).__name__}: {error}"[:1000].encode(errors="replace").decode()}
        signal.setitimer(signal.ITIMER_REAL, 0)
        print(json.dumps(answer), file=answers, flush=True)
    os._exit(0)  # without waiting for a provider's threads


if __name__ == "__main__":
    main()
