"""Writes to a master's event bus as fast as asked, and what Salt's own client would refuse to."""

import contextlib
import itertools
import socket
import time
from pathlib import Path

import msgpack

from saltext.halosphere.demo.lab import wait_until

BURST = 100


def body(tag, data):
    return tag.encode() + b"\n\n" + msgpack.packb(data)


def returned(id_, fun, value, jid="20300101000000000001"):
    return body(
        f"salt/job/{jid}/ret/{id_}", {"id": id_, "jid": jid, "fun": fun, "fun_args": [], "return": value}
    )


def noise():
    """Events for ever: mostly about state jobs, as the index must read those, and one in twenty junk."""
    junk = [
        b"salt/job/1/ret/nobody\n\n\xc1state.",
        body("salt/job/1/ret/nobody", ["state.apply"]),
        body("salt/job/1/new", {"fun": "state.apply", "minions": 7}),
        body("salt/job/" + "x" * 5000, {"fun": "state.apply"}),
        body("salt/job/", {"fun": "state.apply"}),
        b"salt/job/1/ret/nobody\n\n" + b"\x91" * 200 + b"\xa6state.",
        returned("nobody", "state.apply", {"a_|-b": 1, "": None}),
    ]
    for number in itertools.count():
        if number % 20 == 0:
            yield junk[number // 20 % len(junk)]
        elif number % 20 == 1:
            yield body(f"salt/job/{number}/new", {"fun": "state.apply", "minions": [f"stranger{number}"]})
        else:
            yield returned(f"stranger{number}", "state.apply", ["It failed"], str(number))


@contextlib.contextmanager
def writer(master, events):
    """Gives `send(bodies, per_second)`, on a connection in the framing that this Salt takes."""
    with contextlib.ExitStack() as stack:

        def connect(prefixed):
            pull = stack.enter_context(socket.socket(socket.AF_UNIX))
            pull.connect(str(Path(master.config["sock_dir"], "master_event_pull.ipc")))

            def frame(content):
                packed = msgpack.packb({"head": {}, "body": content})
                return (len(packed).to_bytes(4, "big") if prefixed else b"") + packed

            def send(bodies, per_second=5000):
                bodies, due = iter(bodies), time.monotonic()
                while burst := list(itertools.islice(bodies, BURST)):
                    time.sleep(max(0, due - time.monotonic()))
                    due = time.monotonic() + len(burst) / per_second
                    pull.sendall(b"".join(map(frame, burst)))

            return send

        tag = f"flood/{time.monotonic_ns()}"
        senders = [connect(False), connect(True)]
        for number, send in enumerate(senders):
            send([body(tag, {"sender": number})])
        yield senders[wait_until(lambda: events.seen(tag), what="an echo")[0].data["sender"]]
