"""Times a job through the stock CLI and through `LocalClient`. A wrong or missing answer is an error."""

import re
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from saltext.halosphere.demo.lab import Master
from saltext.halosphere.demo.processes import environment, program
from workload import STATES

#: Seconds. No side may lose a return because the client gave up on it.
TIMEOUT = 600
Times = dict[str, float]


class WrongAnswerError(Exception):
    pass


@dataclass(frozen=True)
class Job:
    """A ping, or with `states` a dry run of the workload."""

    target: str
    count: int
    states: bool = False
    compound: bool = False
    #: Gives the id of a state that this target alone must have.
    witness: Callable[[str], str] | None = None

    @property
    def _call(self) -> list[str]:
        return ["state.apply", "host", "test=True"] if self.states else ["test.ping"]

    def command(self, master: Master) -> list[str]:
        flags = ["-c", str(master.config_dir), "-t", str(TIMEOUT), *(["-C"] if self.compound else [])]
        return [program("salt"), *flags, self.target, *self._call]

    def through_cli(self, master: Master) -> float:
        began = time.perf_counter()
        done = subprocess.run(self.command(master), env=environment(), capture_output=True, text=True)
        took = time.perf_counter() - began
        right = rf"^Succeeded: {STATES}\b" if self.states else r"^    True$"
        self._expect(len(re.findall(right, done.stdout, re.MULTILINE)), done.stdout[-1000:] + done.stderr)
        return took

    def through_client(self, master: Master) -> float:
        function, *arguments = self._call
        kind = "compound" if self.compound else "glob"
        began = time.perf_counter()
        returns = master.client.cmd(self.target, function, arguments, tgt_type=kind, timeout=TIMEOUT)
        took = time.perf_counter() - began
        self._expect(sum(self._is_right(*answer) for answer in returns.items()), str(returns)[-1000:])
        return took

    def _is_right(self, id_: str, answer: Any) -> bool:
        if not self.states:
            return answer is True
        results = list(answer.values()) if isinstance(answer, dict) else []
        whole = sum(result["result"] is True for result in results) == STATES
        return whole and (self.witness is None or self.witness(id_) in str(results))

    def _expect(self, right: int, output: str) -> None:
        if right != self.count:
            raise WrongAnswerError(f"{right} of {self.count} answered {self._call[0]} rightly:\n{output}")

    def time(self, master: Master, rounds: int, before: Callable[[], object] = lambda: None) -> Times:
        """The median seconds by each way. `before` runs ahead of each job, untimed."""

        def once(way: Callable[[Master], float]) -> float:
            before()
            return way(master)

        ways = {"cli": self.through_cli, "client": self.through_client}
        return {name: statistics.median(once(way) for _ in range(rounds)) for name, way in ways.items()}
