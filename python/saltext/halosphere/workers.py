"""What each forked worker runs. Each imports its own half, so a fault in one leaves the other working."""

import gc
import os
from pathlib import Path
from typing import Any

from saltext.halosphere.link import CallError, Link, answer

# Compiles yield the processor to the master, the bridge and the engine, so they never delay a ping.
COMPILER_NICENESS = 5


def bridge(opts: dict[str, Any], socket: Path) -> None:
    from saltext.halosphere.bridge import Bridge

    Bridge(opts).serve(socket)


def compiler(opts: dict[str, Any], options: dict[str, Any], socket: Path) -> None:
    """Answers one call at a time, on the main thread."""
    from saltext.halosphere.compiler import Compiler, CompilerError

    os.nice(COMPILER_NICENESS)
    # A compile makes thousands of short-lived objects. Collections are rarer, and skip the master's own.
    gc.freeze()
    gc.set_threshold(20_000)
    instance: Compiler | None = None

    def handle(op: str, args: dict[str, Any]) -> Any:
        # Made within a call, so that a failure to make it reaches the caller, and the next call tries again.
        nonlocal instance
        try:
            instance = instance or Compiler(opts, options)
            return instance.handle(op, args)
        except CompilerError as error:
            raise CallError(str(error)) from None

    link = Link(socket)
    while True:
        link.wait()
        if call := link.receive():
            link.reply(call, answer(call, handle))
