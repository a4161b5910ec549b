"""One outbox: its messages, and which of them are on their way. Not for use by two threads at once."""

import math
import shutil
import sqlite3
import zlib
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from dinwatch.core.gaps import Missing
from dinwatch.core.units import WINDOW_S
from dinwatch.delivery.database import State, connect

_LIVE_LIMIT = 256
_EVICTION_ROWS = 16
_DISK_RESERVE_BYTES = 16_000_000
_CORRECTION_ROWS = 500
COLUMNS = "topic, payload, start_s, boot, monotonic_s, seq"
WHOLE_TOPIC = "^"  # begins a topic that is not below the node's own


class Message(NamedTuple):
    topic: str
    payload: bytes
    start_s: float
    boot: str | None = None  # with monotonic_s, only while start_s is not trusted
    monotonic_s: float | None = None
    seq: int | None = None  # of a reading and its notices, in the outbox that numbered it


class Letter(NamedTuple):
    """A message that has been handed out for sending."""

    outbox: "Outbox"
    id: int
    topic: str
    payload: bytes


Compose = Callable[[str, int], Sequence[Message]]  # from store_id and seq


class Outbox:
    """The broker's answers are kept in memory and written with the next change, which halves the writes."""

    def __init__(self, path: Path | None, cap_bytes: int) -> None:
        self._path, self._cap_bytes = path, cap_bytes
        self._db = connect(path)
        self.counts: Counter[State | None] = Counter()
        try:
            self.store_id, self.dropped = self._db.execute("SELECT id, dropped FROM store").fetchone()
            self._count()
            self._measure()
        except (sqlite3.Error, TypeError) as error:
            self._db.close()
            raise error if isinstance(error, sqlite3.Error) else _damaged() from None
        self._answers: dict[int, State | None] = {}  # None for a damaged message
        self._out: dict[int, State] = {}  # the state each had when handed out
        self._live: deque[int] = deque(maxlen=_LIVE_LIMIT)
        self._cursors = dict.fromkeys(State, 0)

    def close(self) -> None:
        self._db.close()

    @property
    def unsaved_answers(self) -> int:
        return len(self._answers)

    def add(self, compose: Compose) -> None:
        """One reading's messages, under the next seq, all or nothing."""
        with self._transaction():
            (seq,) = self._db.execute("SELECT next_seq FROM store").fetchone()
            self._db.execute("UPDATE store SET next_seq = ?", (seq + 1,))
            ids = self._insert((State.WAITING, message) for message in compose(self.store_id, seq))
        self._live.extend(ids)

    def adopt(self, messages: Iterable[tuple[State, Message]]) -> None:
        """Messages of another outbox, which keep their identity."""
        with self._transaction():
            self._insert((state, message._replace(seq=None)) for state, message in messages)

    def save(self) -> None:
        if self._answers:
            with self._transaction():
                pass

    def contents(self) -> Iterator[tuple[State, Message]]:
        self.save()
        for state, *message in self._db.execute(f"SELECT state, {COLUMNS} FROM messages ORDER BY id"):
            yield State(state), Message(*message)

    def take_live(self, limit: int) -> list[Letter]:
        """Messages added since the last `rewind`."""
        ids = [self._live.popleft() for _ in range(min(limit, len(self._live)))]
        return [letter for id_ in ids for letter in self._hand_out(State.WAITING, id_ - 1, id_, 1)[0]]

    def take_oldest(self, limit: int, state: State = State.WAITING) -> list[Letter]:
        letters: list[Letter] = []
        while len(letters) < limit and self.counts[state]:
            found, last = self._hand_out(state, self._cursors[state], 2**62, limit - len(letters))
            if last is None:
                break
            letters += found
            self._cursors[state] = last
        return letters

    def take_refused(self) -> list[Letter]:
        """One refused message, a different one each time."""
        self.save()
        if not (letters := self.take_oldest(1, State.REFUSED)):
            self._cursors[State.REFUSED] = 0
        return letters or self.take_oldest(1, State.REFUSED)

    def answer(self, id_: int, state: State | None) -> None:
        if (before := self._out.pop(id_, None)) is not None:
            self._answers[id_] = state
            self.counts[before] -= 1
            self.counts[state] += 1

    def rewind(self) -> None:
        """After a lost connection: everything unanswered is backlog again."""
        self._out.clear()
        self._live.clear()
        self._cursors[State.WAITING] = 0

    def requeue(self, state: State, start_s: float = float("-inf"), end_s: float = float("inf")) -> int:
        with self._transaction():
            moved = self._db.execute(
                "UPDATE messages SET state = ? WHERE state = ? AND start_s >= ? AND start_s < ?",
                (State.WAITING, state, start_s, end_s),
            ).rowcount
            self._count()
        self._out = {id_: State.WAITING if before == state else before for id_, before in self._out.items()}
        self._cursors[State.WAITING] = 0
        return moved

    def requeue_missing(self, missing: Missing, limit: int) -> int:
        moved = 0
        with self._transaction():
            for first, last in missing.ranges if missing.store_id == self.store_id else ():
                moved += self._db.execute(
                    "UPDATE messages SET state = ? WHERE id IN (SELECT id FROM messages INDEXED BY by_seq "
                    "WHERE seq BETWEEN ? AND ? AND state = ? LIMIT ?)",
                    (State.WAITING, first, min(last, first + limit), State.DELIVERED, limit - moved),
                ).rowcount
            self.counts[State.WAITING] += moved
        self._cursors[State.WAITING] = 0
        return moved

    def recent_readings(self, span_s: float) -> list[bytes]:
        """In the order stored, back to this long before the latest one with a trusted time."""
        payloads, newest_s = [], -math.inf
        query = (
            "SELECT payload, checksum, start_s, boot FROM messages "
            "WHERE topic = 'reading' ORDER BY id DESC LIMIT ?"
        )
        with closing(self._db.execute(query, (int(span_s / WINDOW_S) * 5 // 4,))) as rows:
            for payload, checksum, start_s, boot in rows:
                newest_s = newest_s if boot else max(newest_s, start_s)
                if not boot and start_s < newest_s - span_s:
                    break
                payloads += [payload] if is_whole(payload, checksum) else []
        return payloads[::-1]

    def correct_times(self, boot: str, correct: Callable[[Message], Sequence[Message]]) -> int:
        """Replaces some of this boot's untrusted messages, and says how many. They are sent as backlog."""
        rows = self._db.execute(
            f"SELECT id, checksum, {COLUMNS} FROM messages WHERE boot = ? ORDER BY id LIMIT ?",
            (boot, _CORRECTION_ROWS),
        ).fetchall()
        if rows:
            with self._transaction():
                self._delete([row[0] for row in rows])
                whole = [Message(*row[2:]) for row in rows if is_whole(row[3], row[1])]
                self.dropped += len(rows) - len(whole)
                self._insert((State.WAITING, new) for old in whole for new in correct(old))
        return len(rows)

    def _hand_out(self, state: State, after: int, up_to: int, limit: int) -> tuple[list[Letter], int | None]:
        """Also returns the last id looked at."""
        rows = self._db.execute(
            "SELECT id, topic, payload, checksum FROM messages WHERE state = ? AND id > ? AND id <= ? "
            "ORDER BY id LIMIT ?",
            (state, after, up_to, limit),
        ).fetchall()
        letters = []
        for id_, topic, payload, checksum in rows:
            if id_ not in self._out and id_ not in self._answers:
                self._out[id_] = state
                if is_whole(payload, checksum):
                    letters.append(Letter(self, id_, topic, payload))
                else:
                    self.answer(id_, None)
        return letters, rows[-1][0] if rows else None

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        counts, dropped, out = self.counts.copy(), self.dropped, self._out.copy()
        try:
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                answered = [(state, id_) for id_, state in self._answers.items() if state is not None]
                damaged = [(id_,) for id_, state in self._answers.items() if state is None]
                self._db.executemany("UPDATE messages SET state = ? WHERE id = ?", answered)
                self._db.executemany("DELETE FROM messages WHERE id = ?", damaged)
                self.dropped += len(damaged)
                yield
                self._make_room()
                if self.dropped != dropped:
                    self._db.execute("UPDATE store SET dropped = ?", (self.dropped,))
        except BaseException:
            self.counts, self.dropped, self._out = counts, dropped, out
            raise
        self._answers.clear()

    def _insert(self, messages: Iterable[tuple[State, Message]]) -> range:
        # An id is never used twice, so a late answer cannot be taken for another message's.
        (first,) = self._db.execute("SELECT next_message FROM store").fetchone()
        end = first
        for state, message in messages:
            self._db.execute(
                f"INSERT INTO messages (id, state, checksum, {COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (end, state, zlib.crc32(message.payload), *message),
            )
            self.counts[state] += 1
            end += 1
        self._db.execute("UPDATE store SET next_message = ?", (end,))
        return range(first, end)

    def _delete(self, ids: Iterable[int]) -> None:
        for id_ in ids:
            for (state,) in self._db.execute(
                "DELETE FROM messages WHERE id = ? RETURNING state", (id_,)
            ).fetchall():
                self.counts[state] -= 1
            self._out.pop(id_, None)

    def _make_room(self) -> None:
        """Delivered messages go first. On a nearly full disk only they go, so that the file stops growing."""
        spare_pages = self._measure()
        if not spare_pages and self._path and shutil.disk_usage(self._path.parent).free < _DISK_RESERVE_BYTES:
            self._delete(self._oldest_delivered())
        while self.used_bytes > self._cap_bytes:
            if not (ids := self._oldest_delivered()):
                ids = [
                    id_
                    for (id_,) in self._db.execute(
                        "SELECT id FROM messages ORDER BY id LIMIT ?", (_EVICTION_ROWS,)
                    )
                ]
                self.dropped += len(ids)
            if not ids:
                return
            self._delete(ids)
            self._measure()

    def _oldest_delivered(self) -> list[int]:
        rows = self._db.execute(
            "SELECT id FROM messages WHERE state = ? ORDER BY id LIMIT ?", (State.DELIVERED, _EVICTION_ROWS)
        )
        return [id_ for (id_,) in rows]

    def _measure(self) -> int:
        """Updates `used_bytes`, and returns the number of free pages in the file."""
        pages, free, page_bytes = (
            self._db.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_count", "freelist_count", "page_size")
        )
        self.used_bytes: int = (pages - free) * page_bytes
        return int(free)

    def _count(self) -> None:
        """Only WAITING and REFUSED are kept true; counting the delivered would slow the start."""
        rows = self._db.execute(
            "SELECT state, count(*) FROM messages WHERE state > ? GROUP BY state", (State.DELIVERED,)
        )
        self.counts = Counter(dict(rows))


def is_whole(payload: object, checksum: int) -> bool:
    return isinstance(payload, bytes) and zlib.crc32(payload) == checksum


def _damaged() -> sqlite3.Error:
    error = sqlite3.DatabaseError("the outbox has lost its identity")
    error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
    return error
