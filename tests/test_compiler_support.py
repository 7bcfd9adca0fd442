"""A master's config and trees in a temporary folder, and Salt's own compile to compare with."""

import copy
import itertools
import textwrap

import salt.config
import salt.payload
import salt.pillar
import salt.state
import yaml

from saltext.halosphere.compiler import Compiler

PASSWORD = "vc-login-0451"


def host(number):
    name = f"esx{number:04}.lab.test"
    return {
        "id": name,
        "grains": {
            "id": name,
            "os": "ESXi",
            "os_family": "vSphere",
            "osrelease": ("7.0.3", "8.0.2")[number % 2],
            "ipv4": [f"10.0.{number % 2}.{number % 250}"],
            "roles": ["base"],
            "vsphere": {"kind": "esxi", "cluster": f"cluster{number % 3}", "moid": f"host-{number}"},
        },
    }


def wire(value):
    """The value as it is after a trip over the link."""
    return salt.payload.loads(salt.payload.dumps(value))


class Site:
    def __init__(self, root, files=None, master=None, options=None):
        self.root = root
        self.epochs = itertools.count(1)
        self.write({"salt/.keep": "", "pillar/.keep": "", **(files or {})})
        block = {"vcenters": {"vc1": {"host": "127.0.0.1", "password": PASSWORD}}, **(options or {})}
        config = {
            "id": "the_master",
            "root_dir": str(root / "root"),
            "file_roots": {"base": [str(root / "salt")]},
            "pillar_roots": {"base": [str(root / "pillar")]},
            "engines": [{"halosphere": block}],
            **(master or {}),
        }
        self.write({"master": yaml.safe_dump(config, sort_keys=False)})
        self.opts = salt.config.master_config(str(root / "master"))
        self.compiler = Compiler(self.opts, block)

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())

    def call(self, op, target=None, **args):
        return self.compiler.handle(op, {"object": target or host(1), "epoch": next(self.epochs), **args})

    def pillar(self, target=None, **args):
        return salt.payload.loads(self.call("pillar", target, **args)["pillar"])

    def compile(self, target=None, **args):
        envs = {key: args[key] for key in ("saltenv", "pillarenv", "epoch") if key in args}
        blob = args.get("pillar") or self.call("pillar", target, **envs)["pillar"]
        return wire(self.call("compile", target, **{"pillar": blob, "show": "low", **args}))

    def names(self, target=None, **args):
        result = self.compile(target, **args)
        assert "errors" not in result, result["errors"]
        return [chunk["name"] for chunk in result["value"]]

    def evaluate(self, expression, **args):
        """The result of compiling an SLS that holds one Jinja expression."""
        self.write(
            {"salt/probe.sls": f"probe:\n  test.nop:\n    - value: {{{{ ({expression}) | tojson }}}}\n"}
        )
        result = self.compile(mods=["probe"], **args)
        return result if "errors" in result else result["value"][0]["value"]

    def revision(self):
        return self.compiler.handle("revision", {})

    def _salt_opts(self, target):
        opts = copy.deepcopy(dict(self.opts))
        opts.update(copy.deepcopy(target), file_client="local", __fs_update=True)
        return opts

    def salts_pillar(self, target, **args):
        opts = self._salt_opts(target)
        return wire(salt.pillar.Pillar(opts, opts["grains"], target["id"], None, **args).compile_pillar())

    def salts_highstate(self, target, pillar):
        opts = {**salt.config.DEFAULT_MINION_OPTS, **self._salt_opts(target)}
        return salt.state.HighState(opts, initial_pillar=copy.deepcopy(pillar))
