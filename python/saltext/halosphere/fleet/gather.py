"""A top master's side: asks the masters below, and prints each one's share for the command line to merge."""

import contextlib
import glob
import json
import os
import re
import secrets
import sys
import time
from pathlib import Path
from typing import Any

import salt.client
import salt.config
import salt.key
import salt.utils.args
import salt.utils.event
from salt.exceptions import SaltException

from saltext.halosphere.bridge.data import DataCache
from saltext.halosphere.fleet.message import FUNCTION, Collector
from saltext.halosphere.fleet.share import accepted_ids, asker, share
from saltext.halosphere.startup import private_folder

OPTION = "halosphere_lower_masters"
# Once a lower master has said that it is working on the question.
WORKING_SECONDS = 150


class Holdings:
    """What each lower master held when it last answered, to be named when it does not."""

    def __init__(self, opts: dict[str, Any]) -> None:
        self._folder = Path(opts["pki_dir"], "halosphere", "lower")

    def masters(self) -> set[str]:
        return {path.stem for path in self._folder.glob("*.json")}

    def read(self, id_: str) -> dict[str, Any]:
        try:
            held: dict[str, Any] = json.loads((self._folder / f"{id_}.json").read_bytes())
        except (OSError, ValueError):
            return {}
        return held

    def keep(self, id_: str, answered: dict[str, Any]) -> None:
        before = self.read(id_)
        held = before | {key: answered[key] for key in ("name", "ids", "objects") if key in answered}
        if held != before:
            private_folder(self._folder.parent)
            draft = private_folder(self._folder) / f"{os.getpid()}.draft"
            draft.write_text(json.dumps(held))
            # Root may run this for a master that runs as another user.
            owner = self._folder.parents[1].stat()
            for path in (self._folder.parent, self._folder, draft) if os.geteuid() == 0 else ():
                os.chown(path, owner.st_uid, owner.st_gid)
            draft.replace(self._folder / f"{id_}.json")


class Gathering:
    def __init__(self, opts: dict[str, Any], request: dict[str, Any]) -> None:
        self._opts, self._holdings = opts, Holdings(opts)
        self.accepted = set(accepted_ids(opts))
        if listed := opts.get(OPTION):
            self.lower = {str(id_) for id_ in salt.utils.args.split_input(listed)}
        else:
            # Salt notes each syndic that has ever passed a return up.
            noted = {path.name for path in Path(opts["cachedir"], "syndics").glob("*")}
            self.lower = (noted | self._holdings.masters()) & self.accepted
        self._candidates = self.lower & self.accepted if listed else self.accepted
        # Listing 40,000 objects would slow each `find`, so it does that only the first time.
        known = [id_ for id_ in self.lower if "objects" in self._holdings.read(id_)]
        skip = known if request["command"] == "find" else []
        self._question = json.dumps(
            {"nonce": secrets.token_hex(16), "asker": asker(opts), "request": request, "no_objects": skip}
        )
        self._collectors: dict[str, Collector] = {}
        self._addressed: dict[str, list[str]] = {}

    def run(self, wait: float) -> None:
        opts = self._opts
        with salt.utils.event.get_master_event(opts, opts["sock_dir"], listen=True) as bus:
            with salt.client.LocalClient(mopts=opts) as client:
                # A master publishes only what matches one of its keys. By this type all do, but no minion
                # has a matcher for it, so none runs the job.
                published = client.pub("*", FUNCTION, [self._question], "compound_pillar_exact", timeout=60)
            if not published:
                raise SaltException(f"it refused `{FUNCTION}`; see `publisher_acl_blacklist` and its log")
            tags = rf"syndic/([^/]+)/salt/job/{published['jid']}/"
            began = time.monotonic()
            while (left := began + self._patience(wait) - time.monotonic()) > 0:
                event = bus.get_event(wait=left, tag=tags, match_type="regex", full=True, auto_reconnect=True)
                if event and (tag := re.match(tags, event["tag"])) and tag[1] in self._candidates:
                    self._take(tag[1], event["data"])

    def _patience(self, wait: float) -> float:
        """How long to listen in all, as things stand."""
        waiting = [self._collectors.get(id_) for id_ in self.lower & self.accepted]
        waiting = [collector for collector in waiting if not (collector and collector.answer)]
        if any(collector and collector.has_begun for collector in waiting):
            return max(wait, WORKING_SECONDS)
        if waiting:
            return wait
        # Any other key could be a syndic's that has not been heard before.
        return min(wait, self._opts["syndic_wait"]) if self._candidates - self.lower else 0

    def _take(self, id_: str, event: dict[str, Any]) -> None:
        self.lower.add(id_)
        if id_ not in self._collectors:
            with salt.key.get_key(self._opts) as keys:
                public = keys.key_str(glob.escape(id_)).get("minions", {}).get(id_, "")
            self._collectors[id_] = Collector(self._question, id_, public)
        self._collectors[id_].take(event)
        # Salt's own list of whom the job was for. It is not signed, so it can only add doubt.
        if isinstance(minions := event.get("minions"), list):
            self._addressed.setdefault(id_, []).extend(map(str, minions))

    def shares(self) -> list[dict[str, Any]]:
        shares = []
        for id_ in sorted(self.lower):
            answered = self._collectors[id_].answer if id_ in self._collectors else None
            if answered:
                self._holdings.keep(id_, answered)
            held = self._holdings.read(id_) | (answered or {})
            if not answered:
                held["ids"] = sorted({*held.get("ids", []), *self._addressed.get(id_, [])})
            shares.append(held | {"id": id_, "answered": bool(answered)})
        return shares

    def never_seen(self) -> list[str]:
        """Keys that have never signed in, any of which may be a lower master's."""
        cache = DataCache(self._opts)
        others = self._candidates - self.lower - cache.listed() if cache.enabled else set()
        return sorted(id_ for id_ in others if cache.fetch(id_)[0] is None)


def has_engine(opts: dict[str, Any]) -> bool:
    for entry in opts.get("engines") or ():
        name, block = next(iter(entry.items())) if isinstance(entry, dict) else (entry, None)
        if "halosphere" in (name, isinstance(block, dict) and block.get("engine_module")):
            return True
    return False


def view(opts: dict[str, Any], request: dict[str, Any], wait: float | None) -> dict[str, Any]:
    gathering = Gathering(opts, request)
    gathering.run(wait or opts["timeout"] + opts["syndic_wait"])
    own = share(opts, request, with_objects=False) if has_engine(opts) else None
    return {
        "own": own and own | {"id": own["name"], "answered": True},
        "lower": gathering.shares(),
        "minions": sorted(gathering.accepted - gathering.lower),
        "never_seen": gathering.never_seen(),
    }


def main() -> None:
    """Takes the master's config folder as its argument, and `{request, wait}` on standard input."""
    try:
        # Whatever Salt or a plug-in prints must not mix with the answer.
        with contextlib.redirect_stdout(sys.stderr):
            opts = salt.config.master_config(os.path.join(sys.argv[1], "master"))
            reply = view(opts, **json.load(sys.stdin))
    except (SaltException, OSError) as error:
        sys.exit(f"{error!r}. Check that the master is up, and run this as its user")
    json.dump(reply, sys.stdout)
