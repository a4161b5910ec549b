"""Setting a corrupt outbox aside, and reading what is left of it."""

import contextlib
import sqlite3
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

from dinwatch.core.errors import UserError
from dinwatch.delivery.database import State, connect_to_read
from dinwatch.delivery.outbox import COLUMNS, Message, is_whole

_PATTERN = "corrupt-*.sqlite"


def set_aside(path: Path) -> Path:
    name = _PATTERN.replace("*", f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{uuid.uuid4().hex[:4]}")
    for suffix in ("-wal", "-shm", ""):
        with contextlib.suppress(FileNotFoundError):
            path.with_name(path.name + suffix).rename(path.with_name(name + suffix))
    return path.with_name(name)


def count_set_aside(directory: Path) -> int:
    return sum(1 for _ in directory.glob(_PATTERN))


def undelivered(path: Path) -> Iterator[tuple[State, Message]]:
    """Every undelivered message that is still whole. After damage, it looks ever further ahead."""
    with contextlib.suppress(sqlite3.Error, UserError), contextlib.closing(connect_to_read(path)) as db:
        after, leap = 0, 1
        while leap < 2**40:
            try:
                for id_, state, checksum, *message in db.execute(
                    f"SELECT id, state, checksum, {COLUMNS} FROM messages NOT INDEXED WHERE id > ? ORDER "
                    "BY id",
                    (after,),
                ):
                    if id_ > after and state != State.DELIVERED and is_whole(message[1], checksum):
                        yield State.WAITING, Message(*message)
                    after, leap = max(after, id_), 1
            except sqlite3.Error:
                after, leap = after + leap, 2 * leap
            else:
                return
