"""Stores returns: in the job cache, as the master would, and through returners, as a minion would."""

import copy
import logging
from functools import cached_property
from typing import Any

import salt.loader
import salt.utils.jid

from saltext.halosphere.link import CallError

log = logging.getLogger(__name__)

Load = dict[str, Any]


def returner_names(opts: dict[str, Any], ret: object) -> list[str]:
    """The job's returners and `ext_job_cache`, each once."""
    names = ",".join(text for text in (ret, opts.get("ext_job_cache")) if isinstance(text, str))
    return list(dict.fromkeys(filter(None, map(str.strip, names.split(",")))))


class _Plugins:
    """Returners keep connections in their loader, so each lane has an instance of its own."""

    def __init__(self, opts: dict[str, Any]) -> None:
        self._opts = opts

    @cached_property
    def _returners(self) -> Any:
        # Not a MasterMinion, which would read `minion.d` too.
        functions = salt.loader.minion_mods(self._opts, utils=salt.loader.utils(self._opts))
        return salt.loader.returners(self._opts, functions)

    def _function(self, returner: str, name: str) -> Any:
        key = f"{returner}.{name}"
        if key not in self._returners:
            raise CallError(f"Returner {key} could not be loaded: {self._returners.missing_fun_string(key)}")
        return self._returners[key]

    def _save_job(self, returner: str, job: Load) -> None:
        load = copy.deepcopy(job["load"])
        self._function(returner, "save_load")(load["jid"], load, minions=[job["return"]["id"]])


class JobCache(_Plugins):
    """Does not use `store_job`, which saves each return over its job in every cache but `local_cache`."""

    @property
    def _enabled(self) -> bool:
        return bool(self._opts["job_cache"]) and not self._opts.get("ext_job_cache")

    def store_returns(self, returns: list[Load], **_: object) -> None:
        self._store([{"return": load} for load in returns])

    def store_synthetic(self, jobs: list[Load]) -> None:
        self._store(jobs)

    def client_options(self, jids: list[str]) -> dict[str, list[str]]:
        """The names of the options that each job's client gave. Their values can hold a login."""
        get_load = self._function(self._opts["master_job_cache"], "get_load")
        return {jid: list((get_load(jid) or {}).get("kwargs") or ()) for jid in jids}

    def _store(self, jobs: list[Load]) -> None:
        """Tries every job before it reports a failure."""
        if not self._enabled:
            return
        cache = self._opts["master_job_cache"]
        prepared: set[str] = set()
        failures = []
        for job in jobs:
            load = job["return"]
            if load["jid"] == "nocache":
                continue
            try:
                if load["jid"] not in prepared and salt.utils.jid.is_jid(load["jid"]):
                    self._function(cache, "prep_jid")(False, passed_jid=load["jid"])
                    prepared.add(load["jid"])
                if "load" in job:
                    self._save_job(cache, job)
                self._function(cache, "returner")(dict(load))
                if self._opts.get("job_cache_store_endtime") and f"{cache}.update_endtime" in self._returners:
                    now = salt.utils.jid.jid_to_time(salt.utils.jid.gen_jid(self._opts))
                    self._function(cache, "update_endtime")(load["jid"], now)
            except Exception as error:
                failures.append(f"{load['id']}, job {load['jid']}: {error}")
        if failures:
            raise CallError(
                f"The job cache `{cache}` lost {len(failures)} of {len(jobs)} returns ({failures[0]})"
            )


class Returners(_Plugins):
    """As on a minion, a returner's failure is logged and changes nothing else."""

    def store_returns(self, returns: list[Load], ret: str | None = None, **job: Any) -> None:
        extra = {name: job[name] for name in ("ret_config", "ret_kwargs") if job.get(name) is not None}
        for name in returner_names(self._opts, ret):
            self._send(name, [{"return": load | extra} for load in returns])

    def store_synthetic(self, jobs: list[Load]) -> None:
        for name in returner_names(self._opts, None):
            self._send(name, jobs)

    def _send(self, returner: str, jobs: list[Load]) -> None:
        failures = []
        for job in jobs:
            load = job["return"]
            try:
                if "load" in job:
                    self._save_job(returner, job)
                self._function(returner, "returner")(copy.deepcopy(load))
            except Exception as error:
                failures.append(f"{load['id']}, job {load['jid']}: {error}")
        if failures:
            log.error(
                "Returner `%s` lost %d of %d returns (%s)", returner, len(failures), len(jobs), failures[0]
            )
