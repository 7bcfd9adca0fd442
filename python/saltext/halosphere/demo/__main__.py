"""`halosphere demo` hands over to this."""

import argparse
import signal
import sys

# What each module that the tour imports is installed as.
PACKAGES = {"salt": "salt", "pyVim": "pyvmomi", "pyVmomi": "pyvmomi"}


def main() -> int:
    parser = argparse.ArgumentParser(prog="halosphere demo")
    parser.add_argument("--once", action="store_true")
    once = parser.parse_args().once
    try:
        from saltext.halosphere.demo import tour
    except ModuleNotFoundError as error:
        package = PACKAGES.get(error.name or "", "salt")
        print(f"halosphere demo: {error}. Run `{sys.executable} -m pip install {package}`.", file=sys.stderr)
        return 2

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, _stop)
    try:
        tour.run(once=once)
    except KeyboardInterrupt:
        return 130 if once else 0
    except (tour.StepError, OSError) as error:
        print(f"halosphere demo: {error}", file=sys.stderr)
        return 1
    return 0


def _stop(*_: object) -> None:
    """Unwinds the tour, once: a second signal must not cut short the stopping of its processes."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


if __name__ == "__main__":
    sys.exit(main())
