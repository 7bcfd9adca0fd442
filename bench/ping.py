"""Times the stock `salt` CLI pinging one host and many, in turn, and a change's way to its drift event.

vCenter is simulated. Run it with the Python of a virtual environment that has Salt and the wheel with its
`test` extra.
"""

import argparse
import statistics
import sys
import time
from datetime import datetime, timezone
from pathlib import Path

from saltext.halosphere.binary import find
from saltext.halosphere.demo.lab import Master

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.vsphere import Simulator

OPTION = "Security.AccountLockFailures"


def ping(master: Master, target: str, expected: int) -> float:
    began = time.monotonic()
    answers = master.salt(target, "test.ping").stdout.count("True")
    if answers != expected:
        sys.exit(f"{answers} of {expected} hosts answered")
    return time.monotonic() - began


def drift_delays(master: Master, vcenter: Simulator, hosts: int) -> list[float]:
    """From just before each write is sent to the time stamped on its event."""
    events, delays = master.events(), []
    for number in range(1, hosts + 1):
        name = f"esx{number:04}.lab.test"
        manager = vcenter.host(name).configManager.advancedOption
        (option,) = manager.QueryOptions(OPTION)
        option.value = type(option.value)(1)
        began = datetime.now(timezone.utc).replace(tzinfo=None)
        manager.UpdateOptions([option])
        stamp = events.wait(f"vsphere/esxi/{name}/drift").data["_stamp"]
        delays.append((datetime.fromisoformat(stamp) - began).total_seconds())
    return delays


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=9)
    size = parser.parse_args()
    with Simulator(find(), "--hosts", size.hosts, "--vms", 0) as vcenter:
        master = Master({"vcenters": {"vc1": vcenter.config()}, "kinds": ["esxi"]})
        master.write_state("top.sls", "base: {'*': [lockout]}")
        master.write_state("lockout.sls", f"{OPTION}: {{vmware_esxi.advanced_config_present: [value: 5]}}")
        with master:
            master.wait_ready()
            rounds = [
                (ping(master, "esx0001.*", 1), ping(master, "*", size.hosts)) for _ in range(size.rounds)
            ]
            delays = drift_delays(master, vcenter, min(size.hosts, 20))
    one, many = (statistics.median(times) for times in zip(*rounds, strict=True))
    print(f"ping, 1 host: {one:.2f} s; {size.hosts} hosts: {many:.2f} s; ratio {many / one:.2f}")
    median, worst = statistics.median(delays) * 1000, max(delays) * 1000
    print(f"change to drift event: median {median:.0f} ms, worst {worst:.0f} ms")


if __name__ == "__main__":
    main()
