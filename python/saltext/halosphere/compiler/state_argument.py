"""Keeps an argument called `state`, which `vmware_vm.power_state` takes.

A low chunk holds its module under that key, so Salt drops the argument in silence. Here it travels
under another key, and the engine gives it its name back.
"""

from typing import Any

from .states import ObjectStates, Result

KEY = "__state_argument__"


def renamed(arguments: dict[str, Any]) -> dict[str, Any]:
    return {KEY if key == "state" else key: value for key, value in arguments.items()}


def _declaration(body: object) -> object:
    if not isinstance(body, dict):
        return body
    return {
        module: [renamed(item) if isinstance(item, dict) else item for item in items]
        if isinstance(items, list)
        else items
        for module, items in body.items()
    }


def _declarations(high: dict[str, Any]) -> dict[str, Any]:
    return {state_id: _declaration(body) for state_id, body in high.items()}


class KeepingStates(ObjectStates):
    def _low(self, high: dict[str, Any]) -> Result:
        high = _declarations(high)
        if "__extend__" in high:
            high["__extend__"] = [_declarations(extension) for extension in high["__extend__"]]
        return super()._low(high)
