"""Plays the Rust process's end of the links, so that the Python half is tested alone."""

import itertools
import sys
import time
from pathlib import Path

import zmq

from saltext.halosphere.demo.waiting import PATIENCE
from saltext.halosphere.link import pack, unpack

# Records its start-up message, runs the lines that a test gives it, and exits when its input closes.
STAND_IN = """\
#!{python}
import json, pathlib, sys
startup = sys.stdin.readline()
folder = pathlib.Path(json.loads(startup)["master"]["run_dir"])
with open(folder / "starts", "a") as file:
    file.write(startup)
{lines}
sys.stdin.read()
print('{{"level": "WARN", "message": "logged out"}}', file=sys.stderr)
"""


def stand_in(folder, lines=""):
    """A program for `HALOSPHERE_BINARY` that leaves the links to the test."""
    path = Path(folder, "stand-in")
    path.write_text(STAND_IN.format(python=sys.executable, lines=lines))
    path.chmod(0o755)
    return str(path)


class CallError(Exception):
    pass


class Router:
    def __init__(self, master, worker="bridge"):
        folder = Path(master.config["sock_dir"], "halosphere")
        folder.mkdir(exist_ok=True)
        self.context = zmq.Context()
        self.socket = self.context.socket(zmq.ROUTER)
        self.socket.bind(f"ipc://{folder}/{worker}.ipc")
        self.ids = itertools.count()
        self.peers, self.jobs, self.replies = [], [], {}
        self.pump(lambda: self.peers)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.context.destroy(linger=0)

    def pump(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (value := condition()):
            assert self.socket.poll(max(deadline - time.monotonic(), 0) * 1000), "the worker is silent"
            peer, frame = self.socket.recv_multipart()
            if not frame:
                self.peers.append(peer)
                continue
            assert peer in self.peers, "a connection starts with an empty frame"
            message = unpack(frame)
            if "job" in message:
                self.jobs.append(message["job"])
            else:
                self.replies[message["id"]] = message
        return value

    def send(self, op, **args):
        number = next(self.ids)
        self.socket.send_multipart([self.peers[-1], pack({"id": number, "op": op, "args": args})])
        return number

    def result(self, number):
        reply = self.pump(lambda: self.replies.get(number))
        if "error" in reply:
            raise CallError(reply["error"])
        return reply["ok"]

    def call(self, op, **args):
        return self.result(self.send(op, **args))

    def job(self, fun):
        """The first job of that function that was not yet taken."""
        job = self.pump(lambda: next((job for job in self.jobs if job["fun"] == fun), None))
        self.jobs.remove(job)
        return job
