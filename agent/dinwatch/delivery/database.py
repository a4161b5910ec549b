"""The outbox's SQLite file: its format, and how it is opened."""

import sqlite3
import uuid
from enum import IntEnum
from pathlib import Path

from dinwatch.core.errors import UserError

FILE_NAME = "outbox.sqlite"
FORMAT = 1


class State(IntEnum):
    # In this order, the newest delivered message and the oldest waiting one share a page of the index.
    DELIVERED = 0
    WAITING = 1
    REFUSED = 2


_SCHEMA = """
CREATE TABLE store (id TEXT NOT NULL, next_seq INTEGER NOT NULL, next_message INTEGER NOT NULL,
                    dropped INTEGER NOT NULL);
CREATE TABLE messages (
    id INTEGER PRIMARY KEY,
    state INTEGER NOT NULL,
    topic TEXT NOT NULL,    -- below <prefix>/<node>/, unless it begins with ^
    start_s REAL NOT NULL,  -- Unix time
    boot TEXT,              -- with monotonic_s, only while start_s is not trusted
    monotonic_s REAL,
    seq INTEGER,            -- of a reading of this store, and of its summaries and alerts
    checksum INTEGER NOT NULL,
    payload BLOB NOT NULL
);
CREATE INDEX by_state ON messages (state);
CREATE INDEX by_seq ON messages (seq) WHERE seq IS NOT NULL;
CREATE INDEX by_boot ON messages (boot) WHERE boot IS NOT NULL;
"""


def connect(path: Path | None) -> sqlite3.Connection:
    """Opens or creates an outbox; with no path, one in memory."""
    connection = sqlite3.connect(path or ":memory:", check_same_thread=False, timeout=2)
    try:
        # Small pages, because each commit writes every page that it touches.
        connection.execute("PRAGMA page_size = 1024")
        version = _checked_version(connection, path)
        connection.execute("PRAGMA journal_mode = WAL")
        # Anything less could forget a published seq in a power cut, and then use it again.
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA cache_size = -512")
        if version == 0:
            connection.executescript(
                f"BEGIN; {_SCHEMA} INSERT INTO store VALUES ('{uuid.uuid4().hex[:16]}', 1, 1, 0);"
                f"PRAGMA user_version = {FORMAT}; COMMIT"
            )
    except BaseException:
        connection.close()
        raise
    return connection


def connect_to_read(path: Path, *, immutable: bool = False) -> sqlite3.Connection:
    connection = sqlite3.connect(
        f"{path.absolute().as_uri()}?{'immutable=1' if immutable else 'mode=ro'}", uri=True
    )
    try:
        _checked_version(connection, path)
    except BaseException:
        connection.close()
        raise
    return connection


def _checked_version(connection: sqlite3.Connection, path: Path | None) -> int:
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > FORMAT:
        raise UserError(
            f"{path} has outbox format {version}, from a newer dinwatch; upgrade, or move the file away"
        )
    return int(version)


def is_corruption(error: Exception) -> bool:
    # SQLITE_ERROR here means a table is missing, and IntegrityError that the counters are wrong.
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (
        sqlite3.SQLITE_CORRUPT,
        sqlite3.SQLITE_NOTADB,
        sqlite3.SQLITE_ERROR,
        sqlite3.SQLITE_CONSTRAINT,
    )
