"""Ask the Halosphere engine. Each function returns the JSON of the command of the same name."""

from typing import Any

from saltext.halosphere import control

__opts__: dict[str, Any] = {}  # Salt's loader fills it in.


def status() -> Any:
    """Show the engine's health.

    CLI Example:

    .. code-block:: bash

        salt-run halosphere.status
    """
    return control.ask(__opts__, "status")


def inventory() -> Any:
    """List the vSphere objects, each with its parent and its compliance.

    CLI Example:

    .. code-block:: bash

        salt-run halosphere.inventory
    """
    return control.ask(__opts__, "inventory")


def diff(a: str, b: str, all: bool = False) -> Any:
    """Compare the settings of two objects of one kind. With `all`, their names, addresses and paths too.

    CLI Example:

    .. code-block:: bash

        salt-run halosphere.diff esx0001.lab.test esx0002.lab.test
    """
    return control.ask(__opts__, "diff", a=str(a), b=str(b), all=all)


def capture(id: str, all: bool = False) -> Any:
    """Write the SLS that describes an object. With `all`, options at their defaults too.

    CLI Example:

    .. code-block:: bash

        salt-run halosphere.capture esx0001.lab.test
    """
    return control.ask(__opts__, "capture", id=str(id), all=all)
