"""Wall-clock time, and whether to believe it. A Pi has no real-time clock."""

import ctypes
import sys
import time
import uuid
from pathlib import Path
from typing import Protocol

_TIME_ERROR = 5  # adjtimex(2): the clock is not synchronised
_TIMEX_BYTES = 512  # more than struct timex takes on any platform


class Clock(Protocol):
    boot: str  # names the run of the monotonic clock

    def is_trusted(self) -> bool: ...

    def unix_s(self, monotonic_s: float) -> float:
        """The wall-clock time of that moment, by today's knowledge."""
        ...


class SystemClock:
    """Trusted from the moment that any time service has set it, since it drifts only slowly after that."""

    def __init__(self, always_trusted: bool) -> None:
        self._trusted = always_trusted or sys.platform != "linux"
        self._libc = ctypes.CDLL(None)
        try:
            self.boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        except OSError:
            self.boot = str(uuid.uuid4())

    def is_trusted(self) -> bool:
        self._trusted = (
            self._trusted
            or Path("/run/systemd/timesync/synchronized").exists()
            # With all modes 0, this only reads.
            or 0 <= self._libc.adjtimex(ctypes.create_string_buffer(_TIMEX_BYTES)) < _TIME_ERROR
        )
        return self._trusted

    def unix_s(self, monotonic_s: float) -> float:
        return time.time() - time.monotonic() + monotonic_s


class StatedClock:
    """For a recording whose start is known."""

    boot = "stated"

    def __init__(self, unix_s: float, monotonic_s: float) -> None:
        self._offset_s = unix_s - monotonic_s

    def is_trusted(self) -> bool:
        return True

    def unix_s(self, monotonic_s: float) -> float:
        return self._offset_s + monotonic_s
