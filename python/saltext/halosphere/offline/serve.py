"""Answers one request, as JSON on standard input and output. An answer can hold passwords."""

import contextlib
import json
import sys
from collections.abc import Callable
from typing import Any

from saltext.halosphere.offline import backup, purge, survey
from saltext.halosphere.offline.site import Site, SiteError
from saltext.halosphere.startup import _plain


def main() -> None:
    request = json.load(sys.stdin)
    calls: dict[str, Callable[[Site, Any], object]] = {
        "survey": survey.survey,
        "compile": survey.compile_all,
        "purge": purge.purge,
        "backup": backup.backup,
        "restore": backup.restore,
    }
    try:
        # A pillar or sdb module may print.
        with contextlib.redirect_stdout(sys.stderr):
            site = Site(request["config_dir"], request["options_file"])
            reply = {"ok": calls[request["op"]](site, request["args"])}
    except (SiteError, OSError) as error:
        reply = {"error": str(error)}
    json.dump(_plain(reply), sys.stdout)
