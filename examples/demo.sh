#!/bin/sh
# Builds Halosphere, installs it with Salt into .build/demo, and runs `halosphere demo`. Takes --once.
# Needs Linux, Rust and Python 3.10 or later (PYTHON chooses which).
set -eu
cd "$(dirname "$0")/.."
. scripts/lib.sh

build_wheel
make_venv .build/demo 3008
install_wheel .build/demo demo
exec .build/demo/bin/halosphere demo "$@"
