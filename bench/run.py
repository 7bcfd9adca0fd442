"""Measures Halosphere beside Salt's own ways, and prints tables in Markdown. vSphere is simulated.

`docs/performance.md` says how to run it, and what each figure means.
"""

import argparse
import dataclasses
import json
import os
import sys
import time
import traceback
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

import psutil
import salt.version

import release
import tables
from parts import PARTS, TINY, Sizes


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; all by default")
    parser.add_argument("--tiny", action="store_true", help="a few hosts, only to see that it works")
    parser.add_argument("--rounds", type=int, default=1, metavar="N", help="the runs of each job in `many`")
    parser.add_argument("--proxy", metavar="PATH", help="the salt-proxy of Salt 3006, for `proxies`")
    parser.add_argument(
        "--release",
        type=lambda path: Path(path).absolute(),
        metavar="DIR",
        help="a checkout of an earlier release with its wheel in .venv, for `many` and `starts`",
    )
    parser.add_argument(
        "--json", type=Path, metavar="FILE", help="write the figures here, keeping parts that are not run"
    )
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"there is no part '{min(unknown)}'; choose from {', '.join(PARTS)}")
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    for program in (args.proxy, args.release and args.release / release.PROGRAMS / "salt-master"):
        if program and not os.access(program, os.X_OK):
            parser.error(f"there is no program {program}")
    lacking = {
        part: flag for part, flag in (("proxies", "proxy"), ("starts", "release")) if not getattr(args, flag)
    }
    for part in lacking.keys() & args.parts:
        parser.error(f"the part `{part}` needs --{lacking[part]}")
    args.parts = args.parts or [part for part in PARTS if part not in lacking]
    return args


def main() -> int:
    args = arguments()
    sizes = dataclasses.replace(
        TINY if args.tiny else Sizes(), rounds=args.rounds, proxy=args.proxy, release=args.release
    )
    machine = {"cores": os.cpu_count(), "memory_gib": round(psutil.virtual_memory().total / 2**30)}
    results: tables.Results = json.loads(args.json.read_text()) if args.json and args.json.exists() else {}
    results |= {"salt": salt.version.__version__, "machine": machine}
    failed = []
    for part in args.parts:
        began, results[part] = time.monotonic(), {}
        try:
            for name, figures in PARTS[part](sizes):
                results[part][name] = figures
                print(f"{part}: {name} after {time.monotonic() - began:.0f} s", file=sys.stderr, flush=True)
                if args.json:
                    args.json.write_text(json.dumps(results, indent=2) + "\n")
        except Exception:
            traceback.print_exc()
            failed.append(part)
    print(tables.markdown(results))
    if failed:
        print(f"These parts failed, and lack their later rows: {', '.join(failed)}", file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
