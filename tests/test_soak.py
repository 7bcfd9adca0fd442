"""Random faults among random changes, on a real master. vCenter is simulated.

In each round every vCenter meets one fault and one change, and the master's side meets one fault, all at
once. Then the engine must agree with every simulator. HALOSPHERE_SOAK_FAULTS sets the size, and
HALOSPHERE_SOAK_SEED the seed, which fixes what is done and not how the threads interleave.
"""

import math
import os
import random
import shutil
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import salt.crypt
import salt.utils.event

from saltext.halosphere.demo.lab import wait_until
from support import faults
from support.faults import LOAD, PAGES, UNLOCKED, WANTED
from support.jobs import accepted

FAULTS = int(os.environ.get("HALOSPHERE_SOAK_FAULTS", "21"))
SEED = os.environ.get("HALOSPHERE_SOAK_SEED", "1")
VCENTERS = max(2, min(FAULTS // 40, 24))
ROUNDS = math.ceil(FAULTS / (VCENTERS + 1))
SPOILERS = ["unavailable", "drop", "hang", "cut", "malformed", "lost"]
STEPS = ["<Login", "<CreatePropertyCollector", "<CreateContainerView", "<CreateFilter", "<RetrieveProp", LOAD]
VCENTER_FAULTS = [*SPOILERS, "expiry", "restart", "empty", "omit", "last_page", "paging", "watch", "unpushed"]


def deck(kinds, chance):
    """Every kind in a random order, again and again, so that even a short run has them all."""
    while True:
        yield from chance.sample(kinds, len(kinds))


class Tormentor:
    """The faults and changes of one vCenter. A host changes at most once in a round."""

    def __init__(self, site):
        self.site, self.chance, self.held, self.serial = site, random.Random(f"{SEED}/{site.name}"), set(), 0

    def change(self):
        site, chance = self.site, self.chance
        id_ = chance.choice(sorted(site.hosts))
        host = site.hosts[id_]
        self.serial += 1
        modes = sorted({UNLOCKED, "normal", "strict"} - {host.wrong.get("lockdown", UNLOCKED)})
        changes = {
            "option": (4, lambda: site.set_option(id_, self.other_value(host))),
            "lockdown": (4, lambda: site.lock(id_, modes[0] if host.wrong else chance.choice(modes))),
            "add": (len(site.hosts) < 4, lambda: site.add(self.serial)),
            "remove": (len(site.hosts) > 2, lambda: site.remove(id_)),
            "rename": (1, lambda: site.rename(id_, self.serial)),
            "move": (1, lambda: site.move(id_)),
            "disconnect": (1, lambda: site.connect(id_, False)),
        }
        if id_ in self.held:
            self.held.remove(id_)
            changes = {"late push": (1, lambda: site.vc.hold(id_, False))}
        elif host.status == "unknown":
            changes = {"reconnect": (1, lambda: site.connect(id_, True))}
        (kind,) = chance.choices(list(changes), [weight for weight, _ in changes.values()])
        changes[kind][1]()
        return kind

    def other_value(self, host):
        return WANTED if faults.OPTION in host.wrong else self.chance.randint(1, 9)

    def play(self, fault):
        """Returns the kinds of the fault and of the change."""
        site, vc, chance = self.site, self.site.vc, self.chance
        free = sorted(
            id_ for id_, host in site.hosts.items() if host.status != "unknown" and id_ not in self.held
        )
        if fault == "unpushed" and free:
            id_ = chance.choice(free)
            self.held.add(id_)
            site.set_on_host(id_, self.other_value(site.hosts[id_]))
            return fault, "option"
        if fault == "restart":
            vc.stop()
            site.wait_down("Connection refused")
            change = self.change()
            vc.start()
        elif fault == "empty":
            vc.hide(everything=True)
            site.wait_down("empty inventory")
            change = self.change()
            vc.hide()
        elif fault == "watch":
            vc.inject(chance.choice(["unavailable", "drop"]), matching="<WaitForUpdatesEx")
            change = self.change()
            site.meet()
        else:
            if fault in SPOILERS:
                how = fault, 1, chance.choice(STEPS)
            elif fault == "paging":
                how = chance.choice(["unavailable", "cut", "lost"]), 1, LOAD, chance.randrange(1, PAGES)
            elif fault in ("omit", "last_page"):
                how = fault, 1, LOAD, chance.randrange(PAGES)
            else:
                fault, how = "expiry", (None, 0)
            # Just before the session ends, so that the update may or may not have left.
            change = self.change()
            vc.inject(*how)
            vc.expire_sessions()
            site.meet()
        return fault, change

    def round(self, fault):
        done = self.play(fault)
        self.site.settle(swept=False)
        return done


def kill_engine(estate, _):
    with estate.engine_killed():
        pass


def kill_bridge(estate, _):
    def bridge():
        siblings = psutil.Process(estate.engine_pid()).parent().children()
        return [child for child in siblings if "halosphere-bridge" in " ".join(child.cmdline())]

    wait_until(bridge, what="the bridge")[0].kill()


def rotate_key(estate, _):
    config = estate.master.config
    with estate.master.events() as events:
        salt.crypt.dropfile(config["cachedir"], config["user"], config["id"])
        events.wait("key", lambda data: data.get("rotate_aes_key"))


def delete_key(estate, chance):
    id_ = chance.choice(sorted(id_ for id_ in accepted(estate.master) if id_.startswith("cluster.")))
    Path(estate.master.config["pki_dir"], "minions", id_).unlink()


def clear_cache(estate, _):
    for path in Path(estate.master.config["cachedir"]).glob("[!.]*/"):
        shutil.rmtree(path, ignore_errors=True)


def flood_bus(estate, chance):
    opts, junk = estate.master.opts(), [None, 7, "x" * 999, [[[]]], {"": {"": 1.5}}, b"\xff\x00"]
    tags = ["salt/job/20300101000000000000/ret/junk", "salt/job//new", "salt/minion/junk/start", "junk"]
    with salt.utils.event.get_event("master", opts["sock_dir"], opts=opts, listen=False) as bus:
        for _ in range(1000):
            data = {key: chance.choice(junk) for key in ("id", "jid", "return", "fun_args", "retcode")}
            bus.fire_event(data | {"fun": chance.choice(["state.apply", 0])}, chance.choice(tags))


def restart_master(estate, _):
    estate.master.restart()


MASTER_FAULTS = [kill_engine, kill_bridge, rotate_key, delete_key, clear_cache, flood_bus, restart_master]


def all_answer(estate):
    """Whether a job that is aimed by grain reaches exactly the objects that exist, with the right grains."""
    expected = {id_: cluster for site in estate.sites.values() for id_, cluster in site.ids().items()}
    returns = estate.master.cmd(
        "os_family:vSphere", "grains.get", ["vsphere:cluster"], tgt_type="grain", timeout=2
    )
    return {id_: entry.get("ret") for id_, entry in returns.items()} == expected


def test_after_every_round_of_faults_the_engine_agrees_with_vcenter(binary):
    chance, met, made = random.Random(SEED), Counter(), Counter()
    vcenters = {f"vc{number}": {"timeout": 5} for number in range(VCENTERS)}
    engine, config = {"sweep_interval": 5 * VCENTERS}, {"loop_interval": 2, "gather_job_timeout": 1}
    with faults.start(binary, vcenters, engine, config) as estate, ThreadPoolExecutor(VCENTERS) as pool:
        tormentors = [Tormentor(site) for site in estate.sites.values()]
        theirs, ours = deck(VCENTER_FAULTS, random.Random(f"{SEED}/deck")), deck(MASTER_FAULTS, chance)
        for _ in range(ROUNDS):
            running = [pool.submit(tormentor.round, next(theirs)) for tormentor in tormentors]
            # Not a wait for anything: it moves the master's fault about within the others.
            time.sleep(chance.random() / 2)
            (fault := next(ours))(estate, chance)
            outcomes = [outcome.result() for outcome in running]
            met.update([fault.__name__, *(fault for fault, _ in outcomes)])
            made.update(change for _, change in outcomes)
            wait_until(lambda: all_answer(estate), what=f"every object to answer after {fault.__name__}")
            list(pool.map(lambda site: site.settle(swept=False), estate.sites.values()))
        list(pool.map(lambda site: (site.settle(), site.wait_tidy()), estate.sites.values()))
    print(f"{met.total()} faults: {dict(met)}\n{made.total()} changes: {dict(made)}")
    assert met.total() >= FAULTS
