"""Random faults among random changes, on a real master. vCenter is simulated.

HALOSPHERE_SOAK_FAULTS sets the size and HALOSPHERE_SOAK_SEED the seed.
"""

import os
import random
from concurrent.futures import ThreadPoolExecutor

from saltext.halosphere.demo.lab import wait_until
from support import faults
from support.faults import OPTION, WANTED

FAULTS = int(os.environ.get("HALOSPHERE_SOAK_FAULTS", "12"))
SEED = os.environ.get("HALOSPHERE_SOAK_SEED", "1")
VCENTERS = min(2 + FAULTS // 10, 40)
#: Text that the engine's requests hold and pyvmomi's do not.
STEPS = ["<maxObjectUpdates>", "<partialUpdates>", "<CreatePropertyCollector"]


def torment(estate, name, count):
    """Each fault ends the session, spoils one step of the reload, and has a change made during it."""
    vc, chance = estate.vcenters[name], random.Random(f"{SEED}/{name}")
    for _ in range(count):
        vc.inject(chance.choice(faults.FAULTS), matching=chance.choice(STEPS))
        vc.expire_sessions()
        vc.set_option(chance.choice(estate.hosts(name)), OPTION, chance.choice([WANTED, 1, 2]))
        wait_until(lambda: vc.stats()["faults_left"] == 0, what=f"the engine to meet a fault in {name}")


def test_after_many_faults_the_engine_agrees_with_vcenter(binary):
    with faults.start(binary, VCENTERS) as estate, ThreadPoolExecutor(VCENTERS) as pool:
        shares = {name: len(range(index, FAULTS, VCENTERS)) for index, name in enumerate(estate.vcenters)}
        for running in [pool.submit(torment, estate, *share) for share in shares.items()]:
            running.result()
        for name in estate.vcenters:
            estate.wait_tidy(name)
            estate.agree(name)
        estate.events.sync()
        assert estate.events.seen("vsphere/*/removed") == []
