"""One real master with three real minions and a tree of states, for the tests of targeting by state."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from saltext.halosphere import control
from saltext.halosphere.demo.lab import Master, Minion, wait_until

ROLES = {"db1": "db", "web1": "web", "web2": "web"}
ALL, WEB = sorted(ROLES), ["web1", "web2"]
SECRET = "hunter2-correct-horse"
PREFIXES = {"sls": "SLS", "ids": "ID", "functions": "STATE", "names": "NAME"}

STATES = {
    "top.sls": """
        base:
          '[wd]*': [common]
          'esx*': [role.esxi]
          'web*': [role.web]
          'web2': [tuning]
          'db1': [postgres]
        """,
    "common.sls": """
        motd-{{ grains.id }}: test.nop
        account-{{ pillar.account }}:
          test.nop:
            - name: {{ salt.pillar.get('account') }}
        gate:
          test.configurable_test_state:
            - result: {{ not salt.file.file_exists(opts.root_dir ~ '/fail') }}
            - changes: false
            - order: 1
            - failhard: true
        packages:
          test.succeed_without_changes:
            - names: [vim, curl]
        {% if grains.role == 'db' %}
        include: [tls]
        {% endif %}
        """,
    "role/web.sls": "include: [bundle]",
    "bundle.sls": "include: [apache]",
    "apache/init.sls": """
        {% from 'apache/map.jinja' import port %}
        include: [tls, .site, .harden]
        apache-pkgs:
          test.succeed_with_changes:
            - name: apache2
        listen-{{ port }}:
          test.succeed_without_changes:
            - watch: [apache-pkgs]
        drain:
          test.nop:
            - prereq: [site]
        """,
    "apache/map.jinja": "{% set port = 443 if grains.id == 'web1' else 80 %}",
    "apache/site.sls": f"""
        site:
          file.managed:
            - name: {{{{ opts.root_dir }}}}/site.conf
            - contents: {SECRET}
        """,
    "apache/harden.sls": "extend: {certificate: {test.show_notification: [{text: hardened}]}}",
    "tls.sls": """
        certificate:
          test.show_notification:
            - name: /etc/ssl/site.pem
            - text: renewed
        """,
    "tuning.sls": """
        extend:
          apache-pkgs:
            test.succeed_with_changes:
              - name: apache2-tuned
        """,
    "postgres.sls": "postgres-pkgs: test.nop",
    "role/esxi.sls": "include: [lockout]",
    "lockout.sls": """
        lock out:
          vmware_esxi.advanced_config_present:
            - name: Security.AccountLockFailures
            - value: 3
        """,
    "debug.sls": "strace: test.nop",
}
ORCHESTRATION = """
    echo:
      salt.function:
        - name: test.echo
        - arg: [x]
        - tgt: {{ salt.saltutil.runner('lowstate.find', arg=['ID@apache-pkgs']) | tojson }}
        - tgt_type: list
    """


@contextmanager
def start():
    with ExitStack() as stack:
        master = Master(engine={"backfill": False})
        for path, text in STATES.items():
            master.write_state(path, text)
        master.write_pillar("top.sls", "base: {'*': [site]}")
        master.write_pillar("site.sls", "account: deploy-{{ grains.get('role') }}")
        master.config["file_roots"]["orch"] = [str(master.write("orch/echo.sls", ORCHESTRATION).parent)]
        master.config["file_roots"]["dev"] = [str(master.root / "dev")]
        stack.enter_context(master)
        master.minions = {
            id: stack.enter_context(Minion(master, id, {"grains": {"role": role}}))
            for id, role in ROLES.items()
        }
        master.wait_ready()
        wait_until(lambda: ask(master, "index")["accepted"] == 3)
        master.unseen = master.halosphere("find", "--json", "SLS@*")
        refresh(master)
        yield master
        stop_minions(master)


def stop_minions(master):
    with ThreadPoolExecutor() as pool:
        list(pool.map(Minion.stop, master.minions.values()))


def ask(master, command, **args):
    return control.ask(master.config, command, **args)


def find(master, query, **args):
    return ask(master, "find", query=query, **args)["ids"]


def held(master, id):
    entry = ask(master, "index_show", id=id)
    return {key: set(entry[key]) for key in PREFIXES}


def refresh(master, *args):
    done = master.halosphere("index", "refresh", *args)
    assert done.returncode == 0, done.stdout + done.stderr


def returned(master, id, **fields):
    """Puts a return on the bus, for what a real minion cannot be made to send at will."""
    jid = "20260101000000000001"
    event = {"cmd": "_return", "id": id, "jid": jid, "fun": "state.highstate", "fun_args": [], "retcode": 0}
    master.client.event.fire_event(event | fields, f"salt/job/{jid}/ret/{id}")


def result(sls, id):
    return {f"test_|-{id}_|-{id}_|-nop": {"__sls__": sls, "__id__": id, "name": id, "result": True}}


def mark(master, id, name):
    """Returns when the engine has read all that came before on the bus."""
    returned(master, id, fun="state.sls", fun_args=[name], **{"return": result(name, name)})
    wait_until(lambda: find(master, f"SLS@{name}", source="all"))


def jobs(events, fun):
    events.sync()
    return [event.data for event in events.seen("salt/job/*/new", lambda job: job["fun"] == fun)]
