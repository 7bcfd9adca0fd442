"""The engine options that the compiler reads, and the master's options without the engine's secrets."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

DEFAULT_TIMEOUT = 30.0


@dataclass(frozen=True)
class Options:
    """The Rust process validates the block and refuses to start on a bad one, so nothing fails here."""

    saltenv: str | None
    pillarenv: str | None
    state_top: str | None
    data_file: str | None
    grains_providers: tuple[str, ...]
    optional_ext_pillars: tuple[str, ...]
    compile_timeout: float

    @classmethod
    def read(cls, block: object, config_dir: str) -> "Options":
        """A relative path starts at `config_dir`."""
        given = {str(k).lower(): v for k, v in block.items()} if isinstance(block, Mapping) else {}
        providers = given.get("grains_providers") or []
        providers = providers if isinstance(providers, list) else [providers]
        optional = given.get("optional_ext_pillars") or []
        optional = optional if isinstance(optional, list) else str(optional).replace(",", " ").split()
        data_file = text(given.get("data_file"))
        return cls(
            saltenv=text(given.get("saltenv")),
            pillarenv=text(given.get("pillarenv")),
            state_top=text(given.get("state_top")),
            data_file=data_file and os.path.join(config_dir, data_file),
            grains_providers=tuple(os.path.join(config_dir, str(path)) for path in providers),
            optional_ext_pillars=tuple(str(name).strip().lower() for name in optional),
            compile_timeout=_seconds(given.get("compile_timeout")),
        )

    def pillarenv_for(self, master: Mapping[str, Any], saltenv: str | None) -> str | None:
        """The pillar environment of a job that names none."""
        return self.pillarenv or (
            saltenv if master.get("pillarenv_from_saltenv") else master.get("pillarenv")
        )


def text(value: object) -> str | None:
    """An optional name, which YAML may have read as a number."""
    return None if value is None or value == "" else str(value)


def _seconds(value: Any) -> float:
    try:
        seconds = float(value)
    except (TypeError, ValueError):
        return DEFAULT_TIMEOUT
    return min(seconds, 86400.0) if math.isfinite(seconds) and seconds > 0 else DEFAULT_TIMEOUT


def plain(value: Any) -> Any:
    """A copy made of dicts and lists. Salt 3008 hands out options as proxies that share their parent."""
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return value


def master_options(opts: Mapping[str, Any]) -> dict[str, Any]:
    """The options that Salt's own code is given: no engine's block, no identity, and no git fetch."""
    master: dict[str, Any] = plain({key: opts[key] for key in opts if key not in ("grains", "pillar")})
    master.update({"engines": [], "file_client": "local", "__fs_update": True})
    return master
