"""Runs the Rust programs of this folder, which ``cargo build --examples`` makes."""

import json
import os
import pathlib
import subprocess

ROOT = pathlib.Path(__file__).resolve().parents[2]


def ask(driver, questions):
    """Sends each question as a line of JSON, and returns the answers."""
    program = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug" / "examples" / f"{driver}-driver"
    assert program.exists(), f"{program} is missing: run `cargo build --examples`"
    lines = "".join(json.dumps(question) + "\n" for question in questions)
    done = subprocess.run([program], input=lines, stdout=subprocess.PIPE, text=True, check=True, timeout=300)
    return [json.loads(line) for line in done.stdout.splitlines()]
