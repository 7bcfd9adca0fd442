"""Times the way from an edit of an SLS to the last host's verdict on it."""

import json
import time
import uuid
from datetime import datetime

from estate import LONGEST_PAUSE, Estate
from jobs import expect

#: It holds on every host, so that no event and no further read is part of the figure.
_STATE = """
{name}:
  vmware_esxi.advanced_config_present:
    - name: DCUI.Access
    - value: root
    - control: {control}
"""
#: Seconds. The earlier release looks at the files every two.
_NOTICED = 2.5


def edit(ours: Estate, own: bool) -> float:
    """Adds a state to an SLS. With `own`, its id differs by host, so that hosts share no compile.

    The report says when each verdict was reached, so nothing is asked of the engine while it works.
    """
    path = ours.master.root / (ours.workload.own if own else ours.workload.alike)
    control = f"EDIT-{uuid.uuid4().hex}"
    name = f"{control} of {{{{ grains['id'] }}}}" if own else control
    ours.master.write(path, path.read_text() + _STATE.format(name=name, control=control))
    began, verdicts = time.time(), {}
    time.sleep(_NOTICED)
    for _ in range(int(LONGEST_PAUSE / _NOTICED)):
        ours.settle()
        objects = json.loads(ours.run("halosphere", "report", "--json"))["objects"]
        verdicts = {
            it["id"]: state for it in objects for state in it["states"] if state.get("control") == control
        }
        if len(verdicts) == len(ours.hosts):
            break
        time.sleep(_NOTICED)
    found = {id_: state["status"] for id_, state in verdicts.items()}
    expect(found, dict.fromkeys(ours.hosts, "compliant"), "the verdict on a new state")
    last = max(state["since"] for state in verdicts.values())
    return datetime.fromisoformat(last.replace("Z", "+00:00")).timestamp() - began
