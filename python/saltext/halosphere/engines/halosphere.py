"""Make every vSphere object a Salt target.

.. code-block:: yaml

    engines:
      - halosphere:
          vcenters:
            vc1:
              host: vcenter.example.com
              user: salt@vsphere.local
              password_file: /etc/salt/vc1.pw
"""

from typing import Any

__opts__: dict[str, Any] = {}  # Salt's loader fills it in.


def __virtual__() -> bool | tuple[bool, str]:
    return __opts__.get("__role") == "master" or (False, "The halosphere engine runs only on a master")


def start(**options: Any) -> None:
    """Run until the master stops. The options are checked by the engine's binary, which names a wrong one."""
    # Imported here so that the master's main process, which also loads this file, stays as it was.
    from saltext.halosphere.supervisor import Supervisor

    Supervisor(dict(__opts__), options).run()
