"""Generated state trees, and what a real minion loads of them."""

import json
import random
import shutil
from dataclasses import dataclass
from pathlib import Path

# Each is true of some of the minions. The last can be judged only on the minion.
CONDITIONS = [
    "grains.role == 'web'",
    "grains.id != 'web1'",
    "salt['pillar.get']('account') == 'deploy-db'",
    "opts.id == 'web2' and salt['file.directory_exists'](opts.root_dir)",
]
NAMES = ["", ".a", ".b", ".c", ".c.d", ".c.e", "-odd.x", "-odd.y"]


@dataclass
class Sls:
    saltenv: str
    name: str
    path: str
    #: How everyone names it. Salt would take two spellings for two files, whose IDs conflict.
    spelt: str


def generate(seed, formulas):
    """Gives `{(saltenv, path): text}`. Every file but the top file is under a folder that starts with `g`."""
    chance = random.Random(seed)
    files, top = {}, {"base": {}, "dev": {}}
    for number in range(formulas):
        saltenv = chance.choice(["base", "base", "dev"])
        group = [_sls(chance, saltenv, f"g{number}{end}") for end in NAMES]
        other = Sls("dev" if saltenv == "base" else "base", f"g{number}-far", f"g{number}-far.sls", "")
        files[other.saltenv, other.path] = chance.choice(["", f"far-{number}: test.nop"])
        for sls in group:
            files[saltenv, sls.path] = _text(chance, sls, group, other)
        # The same name in the other saltenv is another file, which nobody loads.
        files[other.saltenv, group[0].path] = f"include: [g{number}-decoy]"
        files[other.saltenv, f"g{number}-decoy.sls"] = ""
        files[saltenv, f"g{number}/map.jinja"] = "{% import_yaml tpldir ~ '/defaults.yaml' as values %}"
        for name in ("defaults", "web", "db"):
            files[saltenv, f"g{number}/{name}.yaml"] = "a: 1"
        for target in chance.sample(["*", "web*", "web2", "db1"], 2):
            named = chance.choice([chance.choice(group).spelt, group[0].name, f"g{number}.c.*"])
            top[saltenv].setdefault(target, []).append(named)
    files["base", "top.sls"] = json.dumps(top)
    return files


def _sls(chance, saltenv, name):
    stem = name.replace(".", "/")
    is_folder = "." not in name or chance.random() < 0.4
    spellings = [stem, *[f"{name}.init", f"{stem}/init"] * is_folder] if "odd" in name else [name]
    return Sls(saltenv, name, f"{stem}/init.sls" if is_folder else f"{stem}.sls", chance.choice(spellings))


def _include(chance, sls, group, other):
    target, root = chance.choice(group), group[0].name
    if chance.random() < 0.15:
        return chance.choice([f"{other.saltenv}: {other.name}", f"{root}.c.*", f"{root}.[ab]"])
    if "odd" in target.name or "odd" in sls.name or target is group[0]:
        return target.spelt
    rest = target.name.removeprefix(root)
    up = "." * (sls.path.count("/") - 1)
    return chance.choice([target.name, up + rest, "{{ tpldir.split('/')[0] }}" + rest])


def _text(chance, sls, group, other):
    def sometimes(text):
        return chance.choice([text, text, f"{{% if {chance.choice(CONDITIONS)} %}}\n{text}{{% endif %}}\n"])

    root, text = group[0].name, ""
    if chance.random() < 0.3:
        where = chance.choice([f"'{root}/map.jinja'", f"'{root}/' ~ grains.role ~ '.yaml'"])
        text += sometimes(f"{{% import {where} as imported %}}\n")
    if chance.random() < 0.7:
        first, *rest = (f"  - {_include(chance, sls, group, other)}\n" for _ in range(chance.randint(1, 2)))
        block = "include:\n" + first + "".join(map(sometimes, rest))
        text += sometimes(block)
    if chance.random() < 0.4:
        text += sometimes(f"state-of-{sls.name}: test.nop\n")
    return text


def loaded_by(master):
    """The paths that each minion fetches to compile its highstate: the record that Salt itself leaves."""
    caches = {id: Path(minion.config["cachedir"], "files") for id, minion in master.minions.items()}
    for cache in caches.values():
        shutil.rmtree(cache, ignore_errors=True)
    for reply in master.cmd("*", "state.highstate", kwarg={"test": True}).values():
        assert reply["retcode"] == 0, reply
    return {
        id: {"/".join(path.relative_to(cache).parts[1:]) for path in cache.rglob("*") if path.is_file()}
        for id, cache in caches.items()
    }


def sls_name(path):
    return path.removesuffix(".sls").removesuffix("/init").replace("/", ".")
