"""The step from readings to threshold alerts."""

from datetime import datetime
from typing import Any, Literal

import msgspec

from dinwatch.core.config import Alerts, Threshold
from dinwatch.core.indicators.sample import Sample

_HYSTERESIS = {"laeq_db": 3, "lafmax_db": 3, "annoyance": 0.5}


class Alert(msgspec.Struct, kw_only=True):
    """A threshold has been passed, or is clear again. `seq` and `start` are the deciding reading's."""

    schema: Literal[1]
    node: str
    site: str | None
    store_id: str
    seq: int
    start: datetime
    field: str
    active: Literal[0, 1]
    value: float
    threshold: float


class Alerter:
    def __init__(self, alerts: Alerts) -> None:
        self._thresholds: dict[str, Threshold] = {
            name: t for name, t in msgspec.structs.asdict(alerts).items() if t
        }
        self._active = dict.fromkeys(self._thresholds, False)
        self._held_s = dict.fromkeys(self._thresholds, 0.0)

    def add(self, sample: Sample) -> list[dict[str, Any]]:
        """The fields, identity aside, of each alert that this reading, if valid, raises or clears."""
        changes = []
        for name, limits in self._thresholds.items():
            value, active = getattr(sample, name), self._active[name]
            if value is None or not sample.valid:
                continue
            clear_below = (
                limits.above - _HYSTERESIS[name] if limits.clear_below is None else limits.clear_below
            )
            crossed = value < clear_below if active else value > limits.above
            self._held_s[name] = self._held_s[name] + sample.duration_s if crossed else 0
            if crossed and self._held_s[name] >= limits.hold_s:
                self._active[name], self._held_s[name] = not active, 0
                threshold = clear_below if active else limits.above
                changes.append(
                    {
                        "site": sample.site,
                        "start": sample.start,
                        "field": name,
                        "active": int(not active),
                        "value": value,
                        "threshold": threshold,
                    }
                )
        return changes
