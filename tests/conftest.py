from pathlib import Path

import pytest

from saltext.halosphere.binary import find

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def binary():
    """The `halosphere` program of the installed package, or `HALOSPHERE_BINARY`."""
    return find()


@pytest.fixture(scope="session")
def shared():
    """The folder of outside test files, beside the project."""
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("needs the outside test files in ../shared")
    return folder
