"""This Python and its Salt, copied into the layout of Salt's onedir packages, where any user can run them."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from saltext.halosphere.demo.lab import Master

SCRIPTS = {"salt": "salt_main", "salt-master": "salt_master", "salt-run": "salt_run", "salt-api": "salt_api"}
# Our own package must come from the wheel. The rest is large and of no use to a master.
LEFT_OUT = ["halosphere*", "saltext", "playwright", "libcloud", "pyVmomi", "hypothesis", "*.opt-?.pyc"]


def share(source, target):
    """A link is far quicker than a copy, both to make and to remove."""
    try:
        os.link(os.path.realpath(source), target)
    except OSError:
        shutil.copy2(source, target)


class Onedir:
    def __init__(self, root):
        self.home = root / "opt/saltstack/salt"
        self.python = self.home / "bin/python3"
        self.extras = self.home / f"extras-{sysconfig.get_python_version()}"
        self.link = root / "usr/local/bin/halosphere"
        #: No Rust, and no Python for the program to fall back on.
        self.env = {
            "PATH": str(self.link.parent),
            "LD_LIBRARY_PATH": str(self.home / "lib"),
            "LANG": "C.UTF-8",
        }

        # Salt's grains run programs such as `dpkg`.
        self.link.parent.mkdir(parents=True)
        for tool in Path("/usr/bin").iterdir():
            if not tool.name.startswith(("python", "cargo", "rust", "salt", "halosphere")):
                self.link.with_name(tool.name).symlink_to(tool)

        stdlib = Path(sysconfig.get_path("stdlib"))
        unused = shutil.ignore_patterns("site-packages", "test", "config-*", "idlelib", *LEFT_OUT)
        shutil.copytree(stdlib, self.home / sys.platlibdir / stdlib.name, ignore=unused, copy_function=share)
        for library in Path(sysconfig.get_config_var("LIBDIR")).glob(f"lib{stdlib.name}*.so.*"):
            shutil.copy(library, self.home / "lib")
        self.python.parent.mkdir()
        shutil.copy(sys.executable, self.python)
        self.site = Path(self.run(self.python, "-c", "import site; print(site.getsitepackages()[0])").strip())
        assert self.site.is_relative_to(self.home)
        unused = shutil.ignore_patterns(*LEFT_OUT)
        shutil.copytree(sysconfig.get_path("purelib"), self.site, ignore=unused, copy_function=share)
        (self.site / "extras.pth").write_text(f"{self.extras}\n")
        for name, function in SCRIPTS.items():
            script = f"#!{self.python}\nimport salt.scripts\nsalt.scripts.{function}()\n"
            (self.home / name).write_text(script)
            (self.home / name).chmod(0o755)

    def run(self, *command):
        done = subprocess.run(command, env=self.env, capture_output=True, text=True, cwd="/", timeout=600)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def install(self, wheel):
        """As `salt-pip install` and the README's link."""
        self.run(self.python, "-m", "pip", "install", "--no-index", f"--target={self.extras}", wheel)
        os.symlink(self.extras / "bin/halosphere", self.link)


class OnedirMaster(Master):
    def __init__(self, onedir, engine, config):
        super().__init__(engine, config)
        self.onedir = onedir
        self.root.chmod(0o755)
        # By default these are in folders that root would make for itself.
        self.config |= {"api_logfile": str(self.root / "api-log"), "api_pidfile": str(self.root / "api-pid")}

    def program(self, name):
        return str(self.onedir.link if name == "halosphere" else self.onedir.home / name)

    def _cli(self, name, args, **how):
        command = [self.program(name), "-c", self.config_dir, *args]
        options = {"env": self.onedir.env, "cwd": "/", "timeout": 240} | how
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options)

    def salt_as(self, user, group, *args):
        return self._cli("salt", args, user=user, group=group, extra_groups=[])
