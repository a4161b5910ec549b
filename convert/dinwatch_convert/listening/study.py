"""One listening test's SQLite file: its design, its listeners and their answers."""

import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec

from dinwatch.core.errors import UserError
from dinwatch_convert.listening.protocol import Design, Trial

FILE_NAME = "answers.sqlite"
LISTENER_LIMIT = 2000

_FORMAT = 1
_CODE_LETTERS = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"  # none that can be misread as another
_SCHEMA = """
CREATE TABLE study (design BLOB NOT NULL, invitation TEXT NOT NULL);
CREATE TABLE listeners (number INTEGER PRIMARY KEY, code TEXT NOT NULL UNIQUE, replies BLOB);
CREATE TABLE answers (
    listener INTEGER NOT NULL, trial INTEGER NOT NULL, clip TEXT NOT NULL, practice INTEGER NOT NULL,
    rating INTEGER NOT NULL, unix_s REAL NOT NULL, PRIMARY KEY (listener, trial)
);
"""


class Listener(NamedTuple):
    number: int
    code: str  # the listener's secret, with which they resume
    replies: bytes | None

    @property
    def pseudonym(self) -> str:
        return f"L{self.number:02d}"


def _code() -> str:
    return "".join(secrets.choice(_CODE_LETTERS) for _ in range(12))


class Study:
    """Every change is on disk when its method returns. Safe between threads."""

    def __init__(self, path: Path) -> None:
        self._path = path
        if not path.is_file():
            raise UserError(f"there is no {path}; name the --out folder of `dinwatch listen`")
        try:
            with self._transaction() as db:
                if (version := db.execute("PRAGMA user_version").fetchone()[0]) != _FORMAT:
                    raise UserError(
                        f"{path} has format {version}; this release reads listening tests of {_FORMAT}"
                    )
                design, self.invitation = db.execute("SELECT design, invitation FROM study").fetchone()
            self.design = msgspec.json.decode(design, type=Design)
        except (sqlite3.Error, msgspec.DecodeError) as error:
            raise UserError(f"{path} is not the file of a listening test: {error}") from error

    @classmethod
    def create_or_resume(cls, folder: Path, design: Design) -> "Study":
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        if not (folder / FILE_NAME).exists():
            (draft := folder / f".{FILE_NAME}").unlink(missing_ok=True)
            with closing(sqlite3.connect(draft)) as db, db:
                db.executescript(f"{_SCHEMA} PRAGMA user_version = {_FORMAT};")
                db.execute("INSERT INTO study VALUES (?, ?)", (msgspec.json.encode(design), _code()))
            draft.rename(folder / FILE_NAME)
        if (study := cls(folder / FILE_NAME)).design != design:
            raise UserError(
                f"{folder} holds a test with other clips, calibration, protocol or questions; "
                "repeat that command to resume it, or choose a new --out folder"
            )
        return study

    def add_listener(self) -> Listener | None:
        with self._transaction() as db:
            if db.execute("SELECT count(*) FROM listeners").fetchone()[0] >= LISTENER_LIMIT:
                return None
            return Listener(
                *db.execute("INSERT INTO listeners (code) VALUES (?) RETURNING *", (_code(),)).fetchone()
            )

    def find_listener(self, code: str) -> Listener | None:
        with self._transaction() as db:
            row = db.execute("SELECT * FROM listeners WHERE code = ?", (code,)).fetchone()
        return Listener(*row) if row else None

    def answer_times_s(self, listener: Listener) -> list[float]:
        with self._transaction() as db:
            return [
                s
                for (s,) in db.execute(
                    "SELECT unix_s FROM answers WHERE listener = ? ORDER BY trial", (listener.number,)
                )
            ]

    def add_answer(self, listener: Listener, index: int, trial: Trial, rating: int, unix_s: float) -> None:
        """An answer that is sent twice counts once."""
        with self._transaction() as db:
            values = (listener.number, index, trial.stimulus.name, trial.is_practice, rating, unix_s)
            db.execute("INSERT OR IGNORE INTO answers VALUES (?, ?, ?, ?, ?, ?)", values)

    def add_replies(self, listener: Listener, replies: list[str]) -> None:
        with self._transaction() as db:
            db.execute(
                "UPDATE listeners SET replies = ? WHERE number = ?",
                (msgspec.json.encode(replies), listener.number),
            )

    def listeners(self) -> list[Listener]:
        with self._transaction() as db:
            return [Listener(*row) for row in db.execute("SELECT * FROM listeners")]

    def ratings(self) -> list[tuple[str, str, float]]:
        """Listener, clip and rating, without the practice."""
        with self._transaction() as db:
            rows = db.execute(
                "SELECT listener, clip, rating FROM answers WHERE NOT practice ORDER BY listener, trial"
            )
            return [(Listener(number, "", None).pseudonym, clip, rating) for number, clip, rating in rows]

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self._path, timeout=30)) as db, db:
            db.execute("PRAGMA synchronous = EXTRA")
            yield db
