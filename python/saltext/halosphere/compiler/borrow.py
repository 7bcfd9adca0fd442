"""Private copies of Salt's plug-in modules, so that Salt's own are never changed."""

import importlib
import sys
import weakref
from types import FunctionType, ModuleType


def private_copy(name: str, owner: object) -> ModuleType:
    """A module whose functions share their code with those of `name`, but not their globals."""
    original = vars(importlib.import_module(name))
    module = ModuleType(f"{__name__}.{id(owner)}.{name}")
    space = vars(module)
    for key, value in original.items():
        if isinstance(value, FunctionType) and value.__globals__ is original:
            space[key] = FunctionType(value.__code__, space, key, value.__defaults__, value.__closure__)
            space[key].__kwdefaults__ = value.__kwdefaults__
        elif key not in ("__name__", "__spec__", "__loader__"):
            space[key] = value
    sys.modules[module.__name__] = module  # `match.filter_by` looks itself up there
    weakref.finalize(owner, sys.modules.pop, module.__name__, None)
    return module
