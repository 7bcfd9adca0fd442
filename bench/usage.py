"""Memory and CPU time of processes."""

import contextlib
import threading
from collections.abc import Callable, Iterable

import psutil

MIB = 1 << 20
Processes = Callable[[], Iterable[psutil.Process]]


def family(*pids: int) -> list[psutil.Process]:
    roots = [psutil.Process(pid) for pid in pids]
    return [process for root in roots for process in (root, *root.children(recursive=True))]


def _total(processes: Iterable[psutil.Process], read: Callable[[psutil.Process], float]) -> float:
    total = 0.0
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            total += read(process)
    return total


def pss(processes: Iterable[psutil.Process]) -> float:
    """In MiB. A page that several processes share is divided among them."""
    return _total(processes, lambda process: process.memory_full_info().pss / MIB)


def cpu(processes: Iterable[psutil.Process]) -> float:
    """In seconds."""
    return _total(processes, lambda process: sum(process.cpu_times()[:2]))


def peak_rss(pid: int) -> float:
    """The most that the process ever held, in MiB, as the kernel counts it."""
    with open(f"/proc/{pid}/status") as status:
        return next(int(line.split()[1]) / 1024 for line in status if line.startswith("VmHWM:"))


def rss(process: psutil.Process) -> float:
    """In MiB."""
    return float(process.memory_info().rss / MIB)


def peak(read: Callable[[], float], work: Callable[[], object], every: float) -> float:
    """The most that `read` gives during `work`. Reading PSS slows the work, so do not time that run."""
    samples, done = [read()], threading.Event()

    def sample() -> None:
        while not done.wait(every):
            samples.append(read())

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        work()
    finally:
        done.set()
        sampler.join()
    return max(*samples, read())
