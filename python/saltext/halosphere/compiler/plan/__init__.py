"""The files of a plan: candidates in the place of some of the master's."""

from collections.abc import Mapping
from typing import Any

from saltext.halosphere.compiler.files import FileServer, Tree
from saltext.halosphere.compiler.options import Options
from saltext.halosphere.compiler.reading import Reading
from saltext.halosphere.compiler.renderers import Shared

from .candidate import discard, prepare
from .views import CandidatePillar, CandidateTree

__all__ = ["CandidateTree", "discard", "prepare", "reading"]


def reading(
    shared: Shared, options: Options, server: FileServer, site: dict[str, Any], candidate: Mapping[str, Any]
) -> Reading:
    """It has caches of its own, so that it pushes none of today's templates out."""
    master = shared.master
    return Reading(
        Shared(master, shared.library),
        site,
        CandidateTree(master, candidate, Tree(server)),
        CandidatePillar(master, options.optional_ext_pillars, candidate["pillar"]),
    )
