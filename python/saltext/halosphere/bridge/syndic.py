"""A lower master's side of the view from the top: answers the questions that come down through its syndic."""

import json
import logging
import os
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import salt.config
import salt.utils.event

from saltext.halosphere import fleet
from saltext.halosphere.bridge.lane import Lane
from saltext.halosphere.fleet.message import Signer
from saltext.halosphere.fleet.share import asker, share

log = logging.getLogger(__name__)


def syndic_options(master: dict[str, Any]) -> dict[str, Any]:
    """As `salt-syndic` reads them: the minion's file over the master's."""
    path = os.path.join(os.path.dirname(master["conf_file"]), "minion")
    options: dict[str, Any] = salt.config.syndic_config(master["conf_file"], path)
    return options


class Answerer:
    def __init__(self, opts: dict[str, Any]) -> None:
        self._opts = opts
        # A receipt does not wait behind a long answer.
        self._receipts, self._answers = Lane("receipts"), Lane("answers")

    def take(self, job: dict[str, Any]) -> None:
        self._receipts.submit(partial(self._begin, job["jid"], job["arg"]))

    @cached_property
    def _syndic(self) -> tuple[str, Path]:
        """Its id and key."""
        opts = syndic_options(self._opts)
        return str(opts["id"]), Path(opts["pki_dir"], "minion.pem")

    def _begin(self, jid: str, arguments: list[str]) -> None:
        [question] = arguments
        # A master hears the questions that it asks of those below it, too.
        if json.loads(question)["asker"] == asker(self._opts):
            return
        try:
            id_, key = self._syndic
            signer = Signer(id_, key.read_bytes())
        except OSError as error:
            log.error("Halosphere cannot answer the master above without its syndic's key: %s", error)
            return
        self._fire(jid, [signer.receipt(question)])
        self._answers.submit(partial(self._answer, jid, question, signer))

    def _answer(self, jid: str, question: str, signer: Signer) -> None:
        asked = json.loads(question)
        with_objects = self._syndic[0] not in asked["no_objects"]
        self._fire(jid, signer.events(question, share(self._opts, asked["request"], with_objects, fleet.ask)))

    def _fire(self, jid: str, events: list[dict[str, Any]]) -> None:
        with salt.utils.event.get_master_event(self._opts, self._opts["sock_dir"], listen=False) as bus:
            for event in events:
                bus.fire_event(event, f"salt/job/{jid}/halosphere", timeout=30_000)
