"""What to send next: the policy for live readings, backlog, batches and refusals. No sockets."""

import gzip
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from dinwatch.delivery.database import State
from dinwatch.delivery.outbox import Letter
from dinwatch.delivery.store import Store

log = logging.getLogger(__name__)

BATCH_INTERVAL_S = 300
_BATCH_LETTERS = 100
_PROBE_INTERVAL_S = (5, 600)
_STRIKES = 3


@dataclass(frozen=True)
class Parcel:
    """One MQTT message. It carries no letters if it is only the latest state of something."""

    topic: str  # as in the outbox
    payload: bytes
    letters: Sequence[Letter] = ()
    is_probe: bool = False
    retain: bool = False


class Dispatch:
    """Refused messages are kept. One at a time is tried again, and if it passes they all are."""

    def __init__(
        self, store: Store, low_traffic: bool, monotonic: Callable[[], float] = time.monotonic
    ) -> None:
        self._store, self._low_traffic, self._monotonic = store, low_traffic, monotonic
        self._batch_due_s = self._probe_due_s = monotonic()
        self._probe_interval_s = _PROBE_INTERVAL_S[0]
        self._ready: list[Parcel] = []
        self._suspect, self._strikes = b"", 0
        self.last_refusal: str | None = None
        self.delivered = 0
        self.has_retried = False  # whether a refused message has been refused again
        self.hurry = False  # send batches without waiting for them to fill

    def next_parcels(self, limit: int) -> list[Parcel]:
        now_s = self._monotonic()
        if now_s >= self._probe_due_s and (letters := self._store.take_refused()):
            self._ready += self._packed(letters, is_probe=True)
            self._postpone_probe()
        if not self._low_traffic:
            self._ready += self._packed(self._store.take(max(0, limit - len(self._ready))))
        elif not self._ready and (self.hurry or now_s >= self._batch_due_s):
            letters = self._store.take(_BATCH_LETTERS)
            self._ready += self._packed(letters)
            if len(letters) < _BATCH_LETTERS:
                self._batch_due_s = now_s + BATCH_INTERVAL_S * bool(letters)
        parcels, self._ready = self._ready[:limit], self._ready[limit:]
        return parcels

    def send_batch_now(self) -> None:
        self._batch_due_s = self._monotonic()

    def answered(self, parcel: Parcel, refusal: str | None) -> None:
        self._store.answer(list(parcel.letters), State.REFUSED if refusal else State.DELIVERED)
        self.delivered += 0 if refusal else len(parcel.letters)
        if refusal:
            log.error(
                "the broker refused a message on %s: %s; check its access rules and limits",
                parcel.topic,
                refusal,
            )
            if parcel.letters:
                self.last_refusal, self.has_retried = refusal, self.has_retried or parcel.is_probe
                if self._monotonic() >= self._probe_due_s:
                    self._postpone_probe()
        elif parcel.is_probe:
            self._store.requeue(State.REFUSED)
            self._probe_interval_s = _PROBE_INTERVAL_S[0]

    def lost(self, unanswered: list[Parcel]) -> None:
        """Some brokers refuse a message by hanging up. One that was alone three times over is set aside."""
        if len(unanswered) == 1 and unanswered[0].letters:
            payload = unanswered[0].letters[0].payload
            self._suspect, self._strikes = payload, self._strikes + 1 if payload == self._suspect else 1
            if self._strikes >= _STRIKES:
                self.answered(unanswered[0], "it closes the connection on this message")
        if any(parcel.letters for parcel in unanswered):
            self.send_batch_now()

    def connected(self) -> None:
        self._ready = []
        self._store.rewind()

    def _postpone_probe(self) -> None:
        self._probe_due_s = self._monotonic() + self._probe_interval_s
        self._probe_interval_s = min(2 * self._probe_interval_s, _PROBE_INTERVAL_S[1])

    def _packed(self, letters: list[Letter], is_probe: bool = False) -> list[Parcel]:
        batch = [letter for letter in letters if self._low_traffic and letter.topic == "reading"]
        parcels = [
            Parcel(letter.topic, letter.payload, [letter], is_probe)
            for letter in letters
            if letter not in batch
        ]
        if batch:
            payload = gzip.compress(b"".join(letter.payload + b"\n" for letter in batch), mtime=0)
            parcels.append(Parcel("reading/batch", payload, batch, is_probe))
        return parcels
