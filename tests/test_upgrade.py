"""Today's engine on a site that the last release left, with the shipped reactor on. vCenter is simulated.

The tests are the steps of one upgrade, in order.
"""

import json

import pytest

from released import names, site
from released.site import HELD, HERE, MINION, NEVER_HELD, OPTION, WAIVED, WANTED, ask
from saltext.halosphere.demo.lab import wait_until

NAMES = (HERE / "names.txt").read_text().splitlines()
ANSWERS = json.loads((HERE / "answers.json").read_text())


def released(*nouns):
    return {name for name in NAMES if name.split()[0] in nouns}


@pytest.fixture(scope="module")
def lab(binary):
    """The engine starts only if it knows every option of the release."""
    options = [[name.split()[1] for name in released(noun)] for noun in ("option", "vcenter-option")]
    with site.start(binary, *options) as lab:
        yield lab


def within(old, new):
    """`new` without the keys that maps have gained."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: within(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(within, old, new))
    return new


def verdicts(report):
    return {
        (it["id"], state["state_id"]): state["status"] for it in report["objects"] for state in it["states"]
    }


def test_the_store_opens_whole(lab):
    assert [row["id"] for row in ask(lab, "inventory")] == ANSWERS["ids"]
    assert within(ANSWERS["journal"], [json.loads(line) for line in site.journal(lab)]) == ANSWERS["journal"]
    history = lab.call(HELD, "drift.history")[-len(ANSWERS["history"]) :]
    assert within(ANSWERS["history"], history) == ANSWERS["history"]
    then = ask(lab, "report", "--as-of", ANSWERS["report"]["as_of"])
    assert verdicts(then) == verdicts(ANSWERS["report"])
    assert lab.call(HELD, "grains.get", "rack") == {"row": 4, "feeds": ["a", "b"]}
    mending = ask(lab, "status")["mending"]
    assert (mending["pause_reason"], mending["held"]) == ("change freeze", 1)
    assert ask(lab, "find", "SLS@web")["ids"] == [MINION]
    assert "of the store" not in lab.master.log() and not list(lab.master.root.glob(f"{site.STORE}.*"))


def test_every_name_is_still_offered(lab):
    assert sorted(set(NAMES) - released("event", "option", "vcenter-option") - names.at_rest(lab)) == []


def test_nothing_is_journalled_or_written_but_the_mend_that_was_held(lab):
    assert lab.vc.stats()["writes"] == {}
    site.resume(lab)
    lab.events.wait(f"vsphere/esxi/{HELD}/remediated")
    # A run that reads every state live, in the queue behind any mend.
    lab.master.cmd(ANSWERS["ids"], "state.apply", kwarg={"test": True}, tgt_type="list")
    entries = wait_until(lambda: site.journal(lab)[len(ANSWERS["journal"]) :], what="the mend's entry")
    changes = [(entry["id"], entry["path"], entry["new"]) for entry in map(json.loads, entries)]
    assert changes == [(HELD, ANSWERS["journal"][-1]["path"], WANTED)]
    assert (lab.vc.stats()["writes"], lab.vc.get_option(HELD, OPTION)) == ({"UpdateOptions": 1}, WANTED)
    now = verdicts(ask(lab, "report"))
    assert (now[NEVER_HELD, "unlock"], now[WAIVED, "unlock"]) == ("drifted", "waived")


def test_every_event_keeps_its_tag_and_keys(lab):
    assert sorted(released("event") - set(names.events(lab))) == []
