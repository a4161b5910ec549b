"""Reading an outbox without owning it."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from dinwatch.core.errors import UserError
from dinwatch.delivery.database import FILE_NAME, connect_to_read
from dinwatch.delivery.outbox import is_whole

log = logging.getLogger(__name__)

_ROWS_PER_QUERY = 2000


def outbox_path(directory: Path) -> Path:
    if not (directory / FILE_NAME).exists():
        raise UserError(f"there is no outbox in {directory}; check storage.directory")
    return directory / FILE_NAME


def stored_payloads(directory: Path, topic: str, start_s: float, end_s: float) -> Iterator[bytes]:
    """In the order stored. Short queries, so that a slow reader never makes the daemon's log grow."""
    path = outbox_path(directory)
    # With no log there is no writer, and this way of opening works on a read-only disk.
    idle = not path.with_name(f"{path.name}-wal").exists()
    try:
        with closing(connect_to_read(path, immutable=idle)) as db:
            after = 0
            while rows := db.execute(
                "SELECT id, payload, checksum FROM messages WHERE id > ? AND topic = ? AND start_s >= ? "
                "AND start_s < ? ORDER BY id LIMIT ?",
                (after, topic, start_s, end_s, _ROWS_PER_QUERY),
            ).fetchall():
                for after, payload, checksum in rows:
                    if is_whole(payload, checksum):
                        yield payload
                    else:
                        log.warning("left out message %d, which is damaged", after)
    except sqlite3.Error as error:
        raise UserError(f"cannot read {path}: {error}") from error
