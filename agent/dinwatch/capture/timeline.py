"""Counting a sound card's frames against the monotonic clock, to date them and to notice any that are lost.

A block's lag is its time of capture less the length of all sound so far. Delay raises the lag for a moment;
lost frames raise it for good.
"""

from collections import deque
from typing import NamedTuple

_TOLERANCE_S = 0.08  # a smaller loss shows only if PortAudio reports it
_CATCH_UP_S = 2.0
_LARGEST_DRIFT = 1e-3  # far beyond any crystal


class _Arrival(NamedTuple):
    lag_s: float
    end_s: float
    monotonic_s: float


class Timeline:
    """Positions are in seconds of sound since the stream began."""

    def __init__(self, rate_hz: int) -> None:
        self._rate_hz, self._frames = rate_hz, 0
        self._lag_s = float("inf")
        self._late: list[_Arrival] = []
        self._gaps: deque[tuple[float, float, float]] = deque()  # from, to, the lag before it
        self.settled_s = 0.0  # up to here it is known whether anything was lost

    def add(self, frame_count: int, monotonic_s: float, overflow: bool) -> None:
        start_s = self._frames / self._rate_hz
        self._frames += frame_count
        end_s = self._frames / self._rate_hz
        arrival = _Arrival(monotonic_s - end_s, end_s, monotonic_s)
        if overflow:
            self._gaps.append((start_s, end_s, min(self._lag_s, arrival.lag_s)))
        if arrival.lag_s <= self._lag_s + _TOLERANCE_S:
            self._lag_s = min(arrival.lag_s, self._lag_s + _LARGEST_DRIFT * (end_s - self.settled_s))
            self._late, self.settled_s = [], end_s
            return
        self._late.append(arrival)
        if monotonic_s - self._late[0].monotonic_s >= _CATCH_UP_S:
            self.settle()

    def settle(self) -> None:
        """Stop waiting for late sound to catch up, and count it as having followed a loss."""
        if self._late:
            least_s = min(self._late).lag_s
            after = next(arrival for arrival in self._late if arrival.lag_s <= least_s + _TOLERANCE_S)
            self._gaps.append((self.settled_s, after.end_s, self._lag_s))
            self._lag_s, self.settled_s = least_s, after.end_s
            self._late = [arrival for arrival in self._late if arrival.end_s > after.end_s]

    def place(self, start_s: float, end_s: float) -> tuple[float, bool]:
        """A window's start on the monotonic clock, and whether sound was lost in it. Call in order."""
        while self._gaps and self._gaps[0][1] <= start_s:
            self._gaps.popleft()
        lag_s = self._gaps[0][2] if self._gaps else self._lag_s
        return start_s + lag_s, any(first_s < end_s and last_s > start_s for first_s, last_s, _ in self._gaps)
