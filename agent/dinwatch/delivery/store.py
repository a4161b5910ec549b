"""The outbox on disk, and one in memory that stands in while the disk fails. Safe between threads."""

import logging
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

from dinwatch.core.config import Config
from dinwatch.core.gaps import Missing
from dinwatch.delivery import salvage
from dinwatch.delivery.database import FILE_NAME, State, is_corruption
from dinwatch.delivery.outbox import Compose, Letter, Message, Outbox

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_SPARE_BYTES = 10_000_000  # over a day of readings
_ANSWERS_PER_SAVE = 1000


class Totals(NamedTuple):
    backlog: int
    refused: int
    dropped: int
    used_bytes: int


class Store:
    """No method raises because of the disk.

    The spare outbox has a store_id of its own, since a seq that never reached the disk would be used again.
    """

    def __init__(self, directory: Path, cap_bytes: int) -> None:
        self._path, self._cap_bytes = directory / FILE_NAME, cap_bytes
        self._lock = threading.Lock()
        self._disk: Outbox | None = None
        self._spare: Outbox | None = None
        self._spare_dropped = 0
        self.disk_problem: str | None = None
        with self._disk_faults():
            self._open()

    def add(self, compose: Compose) -> None:
        with self._lock:
            for _ in range(2):  # the first try may find corruption, and leave a new outbox
                with self._disk_faults():
                    self._recovered_disk().add(compose)
                    if self.disk_problem:
                        log.info("the outbox can be written again")
                    self.disk_problem = None
                    return
            self._spare = self._spare or Outbox(None, _SPARE_BYTES)
            self._spare.add(compose)

    def take(self, limit: int) -> list[Letter]:
        """Live messages, then the oldest of the backlog."""
        letters: list[Letter] = []
        for take in (Outbox.take_live, Outbox.take_oldest):
            self._each(lambda outbox, take=take: letters.extend(take(outbox, limit - len(letters))))  # type: ignore[misc]
        return letters

    def take_refused(self) -> list[Letter]:
        letters: list[Letter] = []
        self._each(lambda outbox: letters.extend([] if letters else outbox.take_refused()))
        return letters

    def answer(self, letters: list[Letter], state: State) -> None:
        with self._lock:
            for letter in letters:
                letter.outbox.answer(letter.id, state)
                if (
                    letter.outbox in self._outboxes()
                    and letter.outbox.unsaved_answers % _ANSWERS_PER_SAVE == _ANSWERS_PER_SAVE - 1
                ):
                    with self._disk_faults():
                        letter.outbox.save()

    def rewind(self) -> None:
        self._each(Outbox.rewind)

    def save(self) -> None:
        self._each(Outbox.save)

    def requeue(self, state: State, *period_s: float) -> int:
        return sum(self._each(lambda outbox: outbox.requeue(state, *period_s)))

    def requeue_missing(self, missing: Missing, limit: int) -> int:
        return sum(self._each(lambda outbox: outbox.requeue_missing(missing, limit)))

    def recent_readings(self, span_s: float) -> list[bytes]:
        return [
            payload
            for payloads in self._each(lambda outbox: outbox.recent_readings(span_s))
            for payload in payloads
        ]

    def correct_times(self, boot: str, correct: Callable[[Message], Sequence[Message]]) -> int:
        """Does a part of the work; call it until it returns 0."""
        return sum(self._each(lambda outbox: outbox.correct_times(boot, correct)))

    def totals(self) -> Totals:
        with self._lock:
            outboxes = self._outboxes()
            return Totals(
                sum(outbox.counts[State.WAITING] for outbox in outboxes),
                sum(outbox.counts[State.REFUSED] for outbox in outboxes),
                sum(outbox.dropped for outbox in outboxes) + self._spare_dropped,
                self._disk.used_bytes if self._disk else 0,
            )

    def close(self) -> None:
        with self._lock, self._disk_faults():
            self._recovered_disk()
        self.save()
        self._each(Outbox.close)

    def _outboxes(self) -> list[Outbox]:
        return [outbox for outbox in (self._disk, self._spare) if outbox]

    def _each(self, action: Callable[[Outbox], Result]) -> list[Result]:
        results = []
        with self._lock:
            for outbox in self._outboxes():
                with self._disk_faults():
                    results.append(action(outbox))
        return results

    def _open(self) -> Outbox:
        self._disk = self._disk or Outbox(self._path, self._cap_bytes)
        return self._disk

    def _recovered_disk(self) -> Outbox:
        """The outbox on disk, with all that the spare held moved into it."""
        disk = self._open()
        if self._spare:
            disk.adopt(self._spare.contents())
            self._spare_dropped += self._spare.dropped
            self._spare.close()
            self._spare = None
        return disk

    @contextmanager
    def _disk_faults(self) -> Iterator[None]:
        try:
            try:
                yield
            except sqlite3.Error as error:
                if not is_corruption(error):
                    raise
                self._replace_corrupt(error)
        except (sqlite3.Error, OSError) as error:
            if str(error) != self.disk_problem:
                log.error(
                    "cannot write %s: %s; readings are held in memory and still published", self._path, error
                )
            self.disk_problem = str(error)

    def _replace_corrupt(self, error: Exception) -> None:
        if self._disk:
            self._disk.close()
            self._disk = None
        kept = salvage.set_aside(self._path)
        log.error("the outbox is corrupt (%s); it is kept as %s, and what is whole will be sent", error, kept)
        self._open().adopt(salvage.undelivered(kept))


def open_store(config: Config) -> Store:
    return Store(config.storage.directory, config.storage.max_megabytes * 10**6)
