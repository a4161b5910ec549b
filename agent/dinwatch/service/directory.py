"""The storage directory, which one process at a time may own."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dinwatch.core.errors import UserError


@contextmanager
def owning(directory: Path) -> Iterator[None]:
    """The lock is on the directory itself, so it works on a full or read-only disk, and dies with us."""
    try:
        directory.mkdir(parents=True, exist_ok=True, mode=0o750)
        descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise UserError(
            f"storage.directory: cannot use {directory}: {error.strerror}; create it for this user, "
            "or choose another"
        ) from error
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(
                f"another dinwatch is running on {directory}; stop it, "
                "or give this one its own storage.directory"
            ) from None
        yield
    finally:
        os.close(descriptor)
