"""Slow loss of sensitivity, seen as a lasting change in the level of one channel against the other."""

import contextlib
import statistics
from pathlib import Path
from typing import Literal

import msgspec

from dinwatch.core.files import replacing
from dinwatch.core.units import WINDOW_S

_WINDOWS_PER_HOUR = 3600 // WINDOW_S
_DAY_HOURS = 24
_DAYS = 3  # for the baseline, and for a change to count as lasting
_FAULT_DB = 1.5


class _State(msgspec.Struct):
    calibration: str
    format: Literal[1] = 1
    baseline_db: float | None = None
    hours_db: list[float] = []


class DriftWatch:
    """Medians throughout, so that a storm or a parked lorry does not count. Hours are hours of sound."""

    def __init__(self, directory: Path) -> None:
        self._path = directory / "drift.json"
        self._this_hour_db: list[float] = []
        try:
            self._state = msgspec.json.decode(self._path.read_bytes(), type=_State)
        except (OSError, msgspec.DecodeError):
            self._state = _State("")

    def add(self, difference_db: float, calibration: str) -> None:
        """A new `calibration` starts a new baseline."""
        if calibration != self._state.calibration:
            self._state, self._this_hour_db = _State(calibration), []
        self._this_hour_db.append(difference_db)
        if len(self._this_hour_db) < _WINDOWS_PER_HOUR:
            return
        state, kept = self._state, _DAYS * _DAY_HOURS
        state.hours_db = [*state.hours_db, round(statistics.median(self._this_hour_db), 2)][-kept:]
        self._this_hour_db = []
        if state.baseline_db is None and len(state.hours_db) == kept:
            state.baseline_db = statistics.median(state.hours_db)
        with contextlib.suppress(OSError), replacing(self._path) as file:
            file.write(msgspec.json.encode(state))

    @property
    def drift_db(self) -> float | None:
        """The change that each of the last three days has shown at least."""
        if (baseline_db := self._state.baseline_db) is None:
            return None
        hours_db = self._state.hours_db
        days_db = [
            statistics.median(hours_db[h : h + _DAY_HOURS]) - baseline_db
            for h in range(0, len(hours_db), _DAY_HOURS)
        ]
        return round(max(min(days_db), 0) + min(max(days_db), 0), 2)

    @property
    def is_fault(self) -> bool:
        return abs(self.drift_db or 0) >= _FAULT_DB
