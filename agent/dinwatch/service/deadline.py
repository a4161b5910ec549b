"""A model that may be too slow, kept from holding up the levels."""

import queue
import threading
import time

from dinwatch.core.pipeline import Scorer, Skipped
from dinwatch.core.units import WINDOW_S, Floats


class DeadlineScorer:
    """Runs a scorer in its own thread, on one window at a time. Windows that come meanwhile are skipped."""

    def __init__(self, scorer: Scorer, deadline_s: float = 0.75 * WINDOW_S) -> None:
        self.version, self.shortest_s, self.level_range_db = (
            scorer.version,
            scorer.shortest_s,
            scorer.level_range_db,
        )
        self._scorer, self._deadline_s, self.outputs = scorer, deadline_s, scorer.outputs
        self.sound_field = scorer.sound_field
        self._jobs: queue.SimpleQueue[tuple[Floats, queue.SimpleQueue[dict[str, float] | Exception]]] = (
            queue.SimpleQueue()
        )
        self._busy_since_s: float | None = None
        threading.Thread(target=self._work, name="model", daemon=True).start()

    @property
    def busy_s(self) -> float:
        since_s = self._busy_since_s
        return 0 if since_s is None else time.monotonic() - since_s

    def score(self, pressure_pa: Floats) -> dict[str, float]:
        if self._busy_since_s is not None:
            raise Skipped
        self._busy_since_s = time.monotonic()
        reply: queue.SimpleQueue[dict[str, float] | Exception] = queue.SimpleQueue()
        self._jobs.put((pressure_pa, reply))
        try:
            result = reply.get(timeout=self._deadline_s)
        except queue.Empty:
            raise Skipped from None
        if isinstance(result, Exception):
            raise result
        return result

    def _work(self) -> None:
        while True:
            self._do(*self._jobs.get())

    def _do(self, pressure_pa: Floats, reply: "queue.SimpleQueue[dict[str, float] | Exception]") -> None:
        result: dict[str, float] | Exception
        try:
            result = self._scorer.score(pressure_pa)
        except Exception as error:
            result = error
        self._busy_since_s = None
        reply.put(result)
