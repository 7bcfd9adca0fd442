"""Times a job through the stock CLI or through `LocalClient`. A wrong or missing answer is an error."""

import re
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from saltext.halosphere.demo.lab import Master
from saltext.halosphere.demo.processes import environment, program

#: Seconds. No side may lose a return because the client gave up on it.
TIMEOUT = 600
_SUMMARY = re.compile(
    r"^Summary for (\S+)\n-+\nSucceeded: +(\d+)(?: \(unchanged=(\d+))?.*\nFailed: +(\d+)", re.M
)
_PONG = re.compile(r"^(\S+):\n    True$", re.M)


class WrongAnswerError(Exception):
    pass


class Outcome(NamedTuple):
    """Of one host's dry run. The sets hold state ids."""

    total: int
    failing: frozenset[str] = frozenset()
    changing: frozenset[str] = frozenset()

    @classmethod
    def of(cls, answer: Any) -> "Outcome":
        states = list(answer.values()) if isinstance(answer, dict) else []
        failing, changing = (
            frozenset(state["__id__"] for state in states if state["result"] is result)
            for result in (False, None)
        )
        return cls(len(states), failing, changing)


def expect(found: dict[str, Any], wanted: dict[str, Any], what: str) -> None:
    if wrong := sorted(id_ for id_ in found.keys() | wanted.keys() if found.get(id_) != wanted.get(id_)):
        example = f"{wrong[0]} gave {found.get(wrong[0])}, not {wanted.get(wrong[0])}"
        raise WrongAnswerError(f"{what}: {len(wrong)} of {len(wanted)} are wrong. {example}")


def timed(work: Callable[[], int], wanted: int) -> float:
    """The seconds of `work`, which gives the number of objects for which its answer was right."""
    began, found = time.perf_counter(), work()
    if found != wanted:
        raise WrongAnswerError(f"{work} was right for {found} of {wanted} objects")
    return time.perf_counter() - began


@dataclass(frozen=True)
class Job:
    target: str
    #: What each id must answer: `True` for a ping, or an `Outcome` for a dry run.
    wanted: dict[str, Any]
    call: tuple[str, ...] = ("test.ping",)
    compound: bool = False

    @property
    def _is_ping(self) -> bool:
        return self.call == ("test.ping",)

    def through_cli(self, master: Master) -> float:
        flags = ["-c", str(master.config_dir), "-t", str(TIMEOUT), *(["-C"] if self.compound else [])]
        command = [program("salt"), *flags, self.target, *self.call]
        began = time.perf_counter()
        printed = subprocess.run(command, env=environment(), stdout=subprocess.PIPE, text=True).stdout
        took = time.perf_counter() - began
        if self._is_ping:
            expect(dict.fromkeys(_PONG.findall(printed), True), self.wanted, "salt test.ping")
        else:
            found = {
                id_: (int(passed) + int(failed), int(failed), int(changing or 0))
                for id_, passed, changing, failed in _SUMMARY.findall(printed)
            }
            wanted = {id_: (it.total, len(it.failing), len(it.changing)) for id_, it in self.wanted.items()}
            expect(found, wanted, "salt's counts of states that ran, failed and would change")
        return took

    def through_client(self, master: Master) -> float:
        return self.run(master.client)[0]

    def run(self, client: Any) -> tuple[float, dict[str, Any]]:
        """The seconds, and the returns."""
        function, *arguments = self.call
        kind = "compound" if self.compound else "glob"
        began = time.perf_counter()
        returns = client.cmd(self.target, function, arguments, tgt_type=kind, timeout=TIMEOUT)
        took = time.perf_counter() - began
        found = returns if self._is_ping else {id_: Outcome.of(answer) for id_, answer in returns.items()}
        expect(found, self.wanted, " ".join(self.call))
        return took, returns
