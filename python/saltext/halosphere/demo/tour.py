"""The demo itself. Salt is real, vCenter is simulated, and every result shown is read from one of them."""

import json
import shlex
import shutil
import signal
import ssl
import textwrap
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pyVim.connect import Disconnect, SmartConnect
from pyVmomi import vim

from saltext.halosphere import binary
from saltext.halosphere.demo.lab import Master, Minion, wait_until
from saltext.halosphere.demo.processes import Daemon, program

FILES = Path(__file__).with_name("files")
HOST = "esx0002.lab.test"
OPTION = "Security.AccountLockFailures"
DRIFT = "vsphere/esxi/*/drift"


class StepError(Exception):
    """A step did not give the result that the demo is there to show."""


def run(*, once: bool) -> None:
    with ExitStack() as stack:
        _say("Starting a simulated vCenter, and a private Salt master and minion, all on 127.0.0.1...")
        # Stopped last, so that the engine can log out of it.
        simulator = stack.enter_context(ExitStack())
        master = stack.enter_context(closing(Master()))
        vcenter = _start_simulator(master.root, simulator)
        _configure(master, vcenter)
        master.start()
        stack.enter_context(Minion(master, "web1"))
        master.wait_ready()

        _say("\n1. Every ESXi host is a Salt target, with no proxy minion.")
        _salt(master, "-C", "G@os:ESXi or web1", "test.ping", "--out=txt")
        _say("\n2. Each has its own top file match, pillar and states.")
        _salt(master, HOST, "state.apply")
        _drift_and_mend(master, vcenter)

        if once:
            _say("\nRun `halosphere demo` without --once to keep it up and try your own commands.")
            return
        _say_what_next(master)
        while True:
            signal.pause()


def _start_simulator(folder: Path, stack: ExitStack) -> dict[str, str]:
    size = ["--clusters", "2", "--hosts", "6", "--vms", "4"]
    daemon = Daemon([str(binary.find()), "simulate", "--listen", "127.0.0.1:0", *size], folder / "simulator")
    stack.callback(daemon.stop)

    def announcement() -> str | None:
        daemon.check_alive()
        lines = daemon.output().splitlines(keepends=True)
        return next((line for line in lines if line.startswith("{") and line.endswith("\n")), None)

    login: dict[str, str] = json.loads(wait_until(announcement, what="the simulator to start"))
    return login


def _configure(master: Master, vcenter: dict[str, str]) -> None:
    shutil.copytree(FILES, master.root, dirs_exist_ok=True)
    login = {"host": vcenter["url"]} | {name: vcenter[name] for name in ("user", "password", "thumbprint")}
    master.config["engines"] = [{"halosphere": {"vcenters": {"vc1": login}}}]
    master.config["reactor"] = [{DRIFT: [str(master.root / "reactor" / "mend.sls")]}]


def _drift_and_mend(master: Master, vcenter: dict[str, str]) -> None:
    with master.events() as events, _host_options(vcenter) as options:
        wanted = options.QueryOptions(OPTION)[0].value
        _say(f"\n3. Someone changes {OPTION} on {HOST} from {wanted} to 0, in vCenter.")
        changed = time.monotonic()
        options.UpdateOptions([vim.option.OptionValue(key=OPTION, value=type(wanted)(0))])

        drift = events.wait(f"vsphere/esxi/{HOST}/drift")
        _say(f"   After {time.monotonic() - changed:.1f} s the master's event bus has:")
        _quote(f"{drift.tag}\n{json.dumps(drift.data['states'], indent=2)}")

        _say(f"\n4. This reactor rule, on {DRIFT}, puts it back.")
        _quote((FILES / "reactor" / "mend.sls").read_text())
        compliant = events.wait(f"vsphere/esxi/{HOST}/compliant")
        elapsed, value = time.monotonic() - changed, options.QueryOptions(OPTION)[0].value
        if value != wanted:
            raise StepError(f"{compliant.tag} fired, but {OPTION} is {value} and not {wanted}.")
        _say(f"   After {elapsed:.1f} s: {compliant.tag}, and vCenter reads {value} again.")


@contextmanager
def _host_options(vcenter: dict[str, str]) -> Iterator[Any]:
    """The host's option manager, through VMware's own SDK, so that the change owes nothing to Halosphere."""
    url = urlsplit(vcenter["url"])
    # The simulator has just made its own certificate, and is this process's child on loopback.
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    session = SmartConnect(
        host=url.hostname, port=url.port, user=vcenter["user"], pwd=vcenter["password"], sslContext=tls
    )
    try:
        content = session.RetrieveContent()
        hosts = content.viewManager.CreateContainerView(content.rootFolder, [vim.HostSystem], True).view
        yield next(host for host in hosts if host.name == HOST).configManager.advancedOption
    finally:
        Disconnect(session)


def _salt(master: Master, *args: str) -> None:
    command = shlex.join(["salt", *args])
    done = master.salt(*args)
    _quote(f"$ {command}\n{done.stdout}")
    if done.returncode:
        raise StepError(
            f"`{command}` exited with code {done.returncode}.\n{done.stderr}{master.log()[-3000:]}"
        )


def _say_what_next(master: Master) -> None:
    folders = dict.fromkeys([str(binary.find().parent), str(Path(program("salt")).parent)])
    config = f"-c {master.config_dir}"
    _say("\nEverything is still running. In another terminal, try:")
    _quote(
        f'export PATH={shlex.quote(":".join(folders))}:"$PATH"\n'
        f"salt {config} '*' test.ping\n"
        f"salt {config} {HOST} grains.items\n"
        f"halosphere {config} status\n"
        f"salt-run {config} state.event 'vsphere/*' pretty=True &\n"
        f"salt {config} {HOST} vmware_esxi.set_advanced_config {OPTION} 9"
    )
    _say(f"The states are in {master.states}. Ctrl-C here stops everything and removes that folder.")


def _say(text: str) -> None:
    print(text, flush=True)


def _quote(text: str) -> None:
    _say(f"\n{textwrap.indent(text.rstrip(), ' ' * 6)}\n")
