"""The floor: Salt's clients fed canned returns, with nothing behind them and no job cache."""

import multiprocessing
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.synchronize import Event
from typing import Any

import salt.utils.event

from saltext.halosphere.demo.lab import Master

#: Salt's client starts to listen only after it has published. The engine waits as long.
SOONEST = 0.05


def _answer_of(function: str, states: dict[str, Any]) -> dict[str, Any]:
    if function == "test.ping":
        return {"return": True, "retcode": 0}
    failed = any(state["result"] is False for state in states.values())
    return {"return": states, "retcode": 2 if failed else 0, "out": "highstate"}


def _answer(opts: dict[str, Any], returns: dict[str, Any], listening: Event) -> None:
    while True:
        # A new subscription for each job, so that this process need not read its own returns.
        with salt.utils.event.get_master_event(opts, opts["sock_dir"], listen=True) as bus:
            listening.set()
            job = bus.get_event(wait=0, tag=r"salt/job/\d+/new", match_type="regex")
        if job["fun"] not in ("test.ping", "state.apply"):
            continue
        listening.clear()
        time.sleep(SOONEST)
        with salt.utils.event.get_master_event(opts, opts["sock_dir"], listen=False) as bus:
            for id_ in job["minions"]:
                load = {"cmd": "_return", "id": id_, "jid": job["jid"], "fun": job["fun"], "success": True}
                bus.fire_event(
                    load | _answer_of(job["fun"], returns[id_]), f"salt/job/{job['jid']}/ret/{id_}"
                )


@contextmanager
def canned(master: Master, returns: dict[str, Any]) -> Iterator[Event]:
    """Answers pings, and state runs with each id's own return. Gives an event that is set between jobs."""
    context = multiprocessing.get_context("spawn")
    listening = context.Event()
    process = context.Process(target=_answer, args=(master.opts(), returns, listening), daemon=True)
    process.start()
    try:
        yield listening
    finally:
        process.kill()
        process.join()
