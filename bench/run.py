"""Measures Halosphere beside Salt's own ways, and prints a table and JSON. vSphere is simulated.

`docs/performance.md` says how to run it, and what each figure means.
"""

import argparse
import dataclasses
import json
import os
import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

import psutil
import salt.version

import goals
from parts import PARTS, TINY, Sizes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; all by default")
    parser.add_argument("--tiny", action="store_true", help="a few hosts, only to see that it works")
    parser.add_argument("--proxy", metavar="PATH", help="the salt-proxy of Salt 3006; 3008.4's never starts")
    parser.add_argument(
        "--json", type=Path, metavar="FILE", help="write the JSON here, keeping parts that are not run"
    )
    args = parser.parse_args()
    chosen = args.parts or list(PARTS)
    if unknown := set(chosen) - set(PARTS):
        parser.error(f"there is no part '{min(unknown)}'; choose from {', '.join(PARTS)}")
    if "proxies" in chosen and not (args.proxy and os.access(args.proxy, os.X_OK)):
        parser.error("the part `proxies` needs --proxy, with the path of Salt 3006's salt-proxy")
    sizes = dataclasses.replace(TINY if args.tiny else Sizes(), proxy=args.proxy)

    machine = {"cores": os.cpu_count(), "memory_gib": round(psutil.virtual_memory().total / 2**30)}
    results: goals.Results = json.loads(args.json.read_text()) if args.json and args.json.exists() else {}
    results |= {"salt": salt.version.__version__, "machine": machine}
    for name in chosen:
        began = time.monotonic()
        results[name] = PARTS[name](sizes)
        print(f"{name}: done in {time.monotonic() - began:.0f} s", file=sys.stderr, flush=True)
        if args.json:
            args.json.write_text(json.dumps(results, indent=2) + "\n")
    print(goals.table(results))
    if results.keys() & {"many", "most"}:
        print("\n" + goals.profiles(results))
    if not args.json:
        print(json.dumps(results))


if __name__ == "__main__":
    main()
