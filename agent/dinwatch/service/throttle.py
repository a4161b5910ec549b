"""Keeping a fault that repeats for months from filling the log."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass

_BURST = 5
_REFILL_S = 600


@dataclass
class _Allowance:
    lines: float
    at_s: float
    left_out: int = 0


class Throttle(logging.Filter):
    """Each logging statement gets five lines at once, then one every ten minutes."""

    def __init__(self, monotonic: Callable[[], float] = time.monotonic) -> None:
        super().__init__()
        self._monotonic = monotonic
        self._allowances: dict[tuple[str, int], _Allowance] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        now_s = self._monotonic()
        allowance = self._allowances.setdefault((record.pathname, record.lineno), _Allowance(_BURST, now_s))
        allowance.lines = min(_BURST, allowance.lines + (now_s - allowance.at_s) / _REFILL_S)
        allowance.at_s = now_s
        if allowance.lines < 1:
            allowance.left_out += 1
            return False
        if allowance.left_out:
            record.msg = f"{record.msg} ({allowance.left_out} more like this were left out)"
        allowance.lines, allowance.left_out = allowance.lines - 1, 0
        return True
