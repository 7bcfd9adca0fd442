"""Finds the `halosphere` program that was installed with this package. `salt-pip` leaves it off `PATH`."""

import importlib.metadata
import os
from pathlib import Path

NAME = "halosphere"


def find() -> Path:
    """`HALOSPHERE_BINARY` overrides the search, for development."""
    if override := os.environ.get("HALOSPHERE_BINARY"):
        return Path(override)
    site = Path(__file__).parents[2]
    # `pip install --target`, which salt-pip uses, moves programs here and leaves their recorded paths wrong.
    candidates = [site / "bin" / NAME]
    for package in importlib.metadata.distributions(name=NAME, path=[str(site)]):
        candidates += [
            Path(os.path.normpath(site / file)) for file in package.files or [] if file.name == NAME
        ]
    for candidate in candidates:
        if candidate.is_file():
            return candidate
    raise FileNotFoundError(f"The package in {site} has no `{NAME}` program. Install Halosphere again.")
