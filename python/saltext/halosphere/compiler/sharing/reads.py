"""The questions that one render asked of its object and of the files, in order."""

import pickle
from typing import Any, Protocol

# Keys that lead into grains, pillar or `opts`. The empty path is the whole.
Path = tuple[str, ...]
# Names a file, a list of files or the site data.
FileName = tuple[str, ...]
Recorded = list[tuple[object, object]]


class Files(Protocol):
    def look(self, name: FileName) -> str:
        """A digest of what stands behind the name."""

    def is_unchanged(self, name: FileName) -> bool:
        """Since that digest was taken. Salt opens a file by itself, a moment later."""


class Reads:
    """The engine answers questions about the object itself, so those are recorded with no answer.

    `pillar` is None while pillar is being compiled: what a template sees of it then follows from the rest.
    """

    def __init__(self, opts: dict[str, Any], pillar: dict[str, Any] | None, files: Files) -> None:
        self._sources = {"opts": opts, "grain": opts["grains"], "pillar": pillar}
        self._files = files
        self._asked: dict[tuple[str, Any], object] = {}
        self._before: dict[tuple[str, Path], bytes] = {}
        self._is_whole = True

    def for_part(self) -> "Reads":
        return Reads(self._sources["opts"], self._sources["pillar"], self._files)

    def give_up(self) -> None:
        """The render rests on something that no question stands for."""
        self._is_whole = False

    def value(self, source: str, path: Path) -> None:
        """Call it before the template gets the value. `source` is `grain`, `pillar` or `opts`."""
        if source == "opts":
            self._option(path)
        elif self._sources[source] is not None:
            self._asked[source, path] = None
            self._watch(source, path)

    def _option(self, path: Path) -> None:
        """The options that are not named here are the same for every object of a job."""
        if not path:
            self._watch("opts", ())
        for key in path[:1] or ("grains", "pillar", "test"):
            if key in ("id", "minion_id"):
                self.value("grain", ("id",))
            elif key in ("grains", "pillar"):
                self.value(key.removesuffix("s"), path[1:])
            elif key == "test":
                self._asked["test", None] = None

    def _watch(self, source: str, path: Path) -> None:
        if (source, path) not in self._before:
            self._before[source, path] = self._packed(source, path)

    def _packed(self, source: str, path: Path) -> bytes:
        value = self._sources[source]
        for key in path:
            if not isinstance(value, dict) or key not in value:
                break
            value = value[key]
        try:
            return pickle.dumps(value)
        except Exception:
            # A template has put something of its own there, such as a macro.
            self.give_up()
            return b""

    def match(self, kind: str, target: str, delimiter: str, answer: bool) -> None:
        self._asked["match", (kind, target, delimiter)] = answer

    def file(self, *name: Any) -> None:
        if not all(isinstance(part, str) for part in name):
            self.give_up()
        elif self._is_whole and ("file", name) not in self._asked:
            self._asked["file", name] = self._files.look(name)

    def part(self, saltenv: str, sls: str, shape: str) -> None:
        if ("part", (saltenv, sls)) in self._asked:
            self.give_up()
        self._asked["part", (saltenv, sls)] = shape

    def is_personal(self) -> bool:
        return any(kind != "file" for kind, _ in self._asked)

    def recorded(self) -> Recorded | None:
        """None if the render cannot be shared. One that changed what it read changes later renders too."""
        if not (
            self._is_whole
            and all(self._packed(*place) == before for place, before in self._before.items())
            and all(self._files.is_unchanged(what) for kind, what in self._asked if kind == "file")
        ):
            return None
        return [({kind: what}, answer) for (kind, what), answer in self._asked.items()]
