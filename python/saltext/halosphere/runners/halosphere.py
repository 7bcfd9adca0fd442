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
