"""A file that appears whole or not at all, even if its writer is killed."""

import contextlib
import errno
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


@contextlib.contextmanager
def new_file(path: Path) -> Iterator[BinaryIO]:
    """It is for its owner alone, and replaces no other."""
    try:
        descriptor = os.open(path.parent, os.O_WRONLY | os.O_TMPFILE, 0o600)
    except OSError as error:
        if error.errno != errno.EOPNOTSUPP:
            raise
        yield from _by_renaming(path)
        return
    with open(descriptor, "wb") as file:
        yield file
        file.flush()
        os.fsync(descriptor)
        # Python follows the link in /proc only when it is given a folder's descriptor, which is not used.
        os.link(f"/proc/self/fd/{descriptor}", path, src_dir_fd=descriptor)


def _by_renaming(path: Path) -> Iterator[BinaryIO]:
    """NFS has no files without a name. What a kill leaves there is taken away by the next try."""
    partial = path.with_name(f".{path.name}.partial")
    partial.unlink(missing_ok=True)
    try:
        with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if os.path.lexists(path):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(path))
        partial.rename(path)
    finally:
        partial.unlink(missing_ok=True)
