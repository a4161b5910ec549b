"""The daemon's loop. It owns the source, the pipeline and health; the courier's thread owns the network."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec

from dinwatch.delivery.database import State
from dinwatch.service import control
from dinwatch.service.health import HealthReporter
from dinwatch.service.listening import Listening
from dinwatch.service.live_state import LiveState
from dinwatch.service.parts import Parts
from dinwatch.service.repairs import Repairs
from dinwatch.service.systemd import Notifier

log = logging.getLogger(__name__)

_TURN_S = 1.0
_DRAINING_TURN_S = 0.02
_STALLED_S = 300  # longer than any back-off and attempt to connect
_IDLE_SAVE_S = 30


@dataclass
class Daemon:
    parts: Parts
    server: control.ControlServer
    model_busy_s: Callable[[], float]
    stopping: threading.Event

    def __post_init__(self) -> None:
        self._notifier, self._listening = Notifier(), Listening()
        self._health = HealthReporter(self.parts)
        self._repairs = Repairs(self.parts.config, self.parts.store, self.parts.courier)
        self._live_state = LiveState(self.parts.config, self.parts.courier)
        self._save_due_s = 0.0

    def run(self) -> int | None:
        """Until told to stop, or until a file has been played and delivered. Returns the exit status,
        or None for a restart.
        """
        parts = self.parts
        parts.courier.start()
        self._notifier.notify("READY=1")
        log.info("node %s is publishing to %s/#", parts.config.node.id, parts.config.topic_root)
        try:
            while not self.stopping.is_set():
                # A restart waits for the end of a window, so that next to no sound goes unmeasured.
                if (
                    self._turn() or parts.source.state not in ("running", "file")
                ) and parts.updater.wants_restart:
                    return None
                if parts.source.finished and (status := self._wait_for_delivery()) is not None:
                    return status
            return 0
        finally:
            if self.stopping.is_set():
                self._notifier.notify("STOPPING=1")
            self._post_health()
            parts.courier.stop()

    def _turn(self) -> bool:
        """Says whether it ended a window."""
        parts = self.parts
        parts.updater.poll()
        self._repairs.poll()
        if self._health.is_due():
            self._post_health()
        for captured in (windows := parts.source.read(_TURN_S)):
            self._listening.observe(captured)
            sample, has_alert = parts.recorder.record(captured)
            if has_alert:
                parts.dispatch.send_batch_now()
            self._live_state.show(sample)
            parts.courier.wake()
            self._save_due_s = time.monotonic() + _IDLE_SAVE_S
        if parts.recorder.correct_times():
            parts.courier.wake()
        if time.monotonic() > self._save_due_s:  # otherwise answers are saved with the next reading
            parts.store.save()
            self._save_due_s = time.monotonic() + _IDLE_SAVE_S
        self.server.poll(self._answer)
        # A missing microphone or broker is being dealt with, and a restart would not help. A stuck
        # thread is not.
        if max(time.monotonic() - parts.courier.heartbeat_s, self.model_busy_s()) < _STALLED_S:
            self._notifier.feed_watchdog()
        return bool(windows)

    def _wait_for_delivery(self) -> int | None:
        parts = self.parts
        if not parts.dispatch.hurry:
            parts.dispatch.hurry = True
            parts.courier.wake()
        totals = parts.store.totals()
        if not totals.backlog and not totals.refused:
            return 0
        if not totals.backlog and parts.dispatch.has_retried:
            log.error(
                "the broker refuses %d readings (%s); they stay in the outbox",
                totals.refused,
                parts.dispatch.last_refusal,
            )
            return 1
        self.stopping.wait(_DRAINING_TURN_S if parts.courier.connected else 10 * _DRAINING_TURN_S)
        return None

    def _post_health(self) -> None:
        health = self._health.report()
        self.parts.courier.post("health", msgspec.json.encode(health), retain=True)
        self._notifier.notify(f"STATUS={', '.join(health.faults) or 'measuring'}; backlog {health.backlog}")

    def _answer(self, request: control.Request) -> Any:
        match request:
            case control.AskHealth():
                return self._health.report()
            case control.AskTones():
                return self._listening.ask()
            case control.Resend(start_s, end_s):
                count = self.parts.store.requeue(State.DELIVERED, start_s, end_s)
                self.parts.courier.wake()
                return count
