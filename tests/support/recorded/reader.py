"""One family of settings, and the states that read it."""

import dataclasses
from collections.abc import Callable


@dataclasses.dataclass
class Reader:
    """`expect` gives some fields of the family, or of each of its items, or `None` if nothing was recorded.

    It takes the values of `paths` or, without any, the vCenter. `states` is empty where no recording
    has an example, so that the reader is only seen to find nothing.
    """

    family: str
    kind: type
    states: str
    paths: str
    expect: Callable

    @property
    def id(self):
        return f"{self.kind._wsdlName}-{self.family}"


def security(policy):
    return {
        "promiscuous": policy.allowPromiscuous,
        "mac_changes": policy.macChanges,
        "forged_transmits": policy.forgedTransmits,
    }
