"""An earlier release of Halosphere as a peer: a checkout of it, with its wheel installed in `.venv`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import workload
from estate import Estate, unstarted
from saltext.halosphere.demo.lab import Master
from vcenter import VCenter

PROGRAMS = ".venv/bin"
SIDES = ("today", "release")


class ReleasedMaster(Master):
    def __init__(self, checkout: Path, engine: dict[str, Any]) -> None:
        super().__init__(engine)
        self._programs = checkout / PROGRAMS

    def program(self, name: str) -> str:
        return str(self._programs / name)

    def start(self, *, wait: bool = True) -> None:
        # These would lead its Salt to today's package and program.
        kept = {
            name: value
            for name, value in os.environ.items()
            if name not in ("PYTHONPATH", "HALOSPHERE_BINARY")
        }
        with mock.patch.dict(os.environ, kept, clear=True):
            super().start(wait=wait)


@contextmanager
def on_its_baseline(vcenter: VCenter, checkout: Path, side: str) -> Iterator[Estate]:
    """A new master with the release's own baseline, and the engine of one of `SIDES`."""
    new_master = partial(ReleasedMaster, checkout) if side == "release" else Master
    with unstarted(vcenter, workload.released(checkout), new_master) as made:
        yield made
