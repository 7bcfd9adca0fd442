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


def _answer(opts: dict[str, Any], answers: dict[str, dict[str, Any]], listening: Event) -> None:
    while True:
        # A new subscription for each job, so that this process need not read its own returns.
        with salt.utils.event.get_master_event(opts, opts["sock_dir"], listen=True) as bus:
            listening.set()
            job = bus.get_event(wait=0, tag=r"salt/job/\d+/new", match_type="regex")
        if job["fun"] not in answers:
            continue
        listening.clear()
        time.sleep(SOONEST)
        with salt.utils.event.get_master_event(opts, opts["sock_dir"], listen=False) as bus:
            for id_ in job["minions"]:
                load = {"cmd": "_return", "id": id_, "jid": job["jid"], "fun": job["fun"], "success": True}
                bus.fire_event(load | answers[job["fun"]], f"salt/job/{job['jid']}/ret/{id_}")


@contextmanager
def canned(master: Master, state_return: dict[str, Any]) -> Iterator[Event]:
    """Answers pings and state runs for every key. Gives an event that is set while it waits for a job."""
    answers = {
        "test.ping": {"return": True, "retcode": 0},
        "state.apply": {"return": state_return, "retcode": 0, "out": "highstate"},
    }
    context = multiprocessing.get_context("spawn")
    listening = context.Event()
    process = context.Process(target=_answer, args=(master.opts(), answers, listening), daemon=True)
    process.start()
    try:
        yield listening
    finally:
        process.kill()
        process.join()
