"""From a window of samples to a measurement: the steps that the daemon and the file commands share."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from dinwatch.core import calibrator
from dinwatch.core.channel_faults import usable_channels
from dinwatch.core.hearing.core_loudness import SoundField
from dinwatch.core.levels import ChannelLevels, LevelMeter, combined_levels, reported_db, third_octave_pa2
from dinwatch.core.reading import INVALIDATING_FLAGS, PREDICTED_FIELDS, Flag, Measurement
from dinwatch.core.response import ResponseCorrection
from dinwatch.core.units import Floats, pa_per_unit, rms_pa
from dinwatch.core.windows import Window

log = logging.getLogger(__name__)

_NEAR_FLOOR_DB = 10  # closer than this, the microphone's own noise adds over 0.4 dB
_RANGE_MARGIN_DB = 0.5
_LOWEST = {"relative_annoyance": -3}


class Scorer(Protocol):
    version: str
    outputs: frozenset[str]
    shortest_s: float
    level_range_db: tuple[float, float]
    sound_field: SoundField

    def score(self, pressure_pa: Floats) -> dict[str, float]: ...


class Skipped(Exception):
    """Raised by a scorer that cannot keep up."""


@dataclass(frozen=True)
class Result:
    measurement: Measurement
    scores: dict[str, float]  # all that the scorer gave, which may be more than a reading holds
    channel_laeq_db: dict[int, float]  # of the channels that were used, counted from 0


@dataclass
class Pipeline:
    """Measures the windows of one stream in order. Settings per channel may have one value for both."""

    scorer: Scorer
    full_scale_db: Sequence[float]
    noise_floor_db: float | None = None
    corrections: Sequence[ResponseCorrection] = ()
    third_octaves: bool = False

    def __post_init__(self) -> None:
        self._meters: list[LevelMeter] = []
        self._earlier_pa: Floats | None = None
        self._after_calibrator = False

    def measure(self, window: Window) -> Result:
        if window.offset_s == 0 or not self._meters:
            self._meters, self._earlier_pa = [LevelMeter() for _ in window.samples], None
        full_scale_db = np.resize(self.full_scale_db, len(window.samples))
        pressure_pa = self._pressure_pa(window.samples, full_scale_db)
        levels = [meter(channel) for meter, channel in zip(self._meters, pressure_pa, strict=True)]
        used = usable_channels(window.samples, levels, self.noise_floor_db)
        flags = window.flags | self._sound_flags(window, levels, used, full_scale_db)
        if len(used) == 1:
            pressure_pa = pressure_pa[used[0] : used[0] + 1]

        fields: dict[str, Any] = combined_levels([levels[channel] for channel in used])
        if self.third_octaves:
            fields["third_octave_db"] = reported_db(third_octave_pa2(pressure_pa), 1) if used else None
        if (
            used
            and self.noise_floor_db is not None
            and fields["laeq_db"] < self.noise_floor_db + _NEAR_FLOOR_DB
        ):
            flags.add("near_noise_floor")
        scores: dict[str, float] = {}
        if used and window.duration_s >= self.scorer.shortest_s:
            scores = self._scores(pressure_pa, fields["laeq_db"], flags)
        if "relative_annoyance" in self.scorer.outputs:
            fields["relative_annoyance"] = scores.get("relative_annoyance")
        if self.scorer.sound_field == "diffuse":
            fields["sound_field"] = "diffuse"
        measurement = Measurement(
            duration_s=round(window.duration_s, 3),
            **{name: scores.get(name) for name in PREDICTED_FIELDS},  # type: ignore[arg-type]
            **fields,
            valid=0 if flags & INVALIDATING_FLAGS else 1,
            flags=sorted(flags),
            model=self.scorer.version,
        )
        return Result(measurement, scores, {channel: levels[channel].laeq_db for channel in used})

    def _pressure_pa(self, samples: Floats, full_scale_db: Floats) -> Floats:
        pressure_pa: Floats = samples - samples.mean(axis=1, keepdims=True)  # I2S microphones carry DC
        pressure_pa *= pa_per_unit(full_scale_db).astype(np.float32)[:, None]
        if not self.corrections:
            return pressure_pa
        earlier, self._earlier_pa = self._earlier_pa, pressure_pa
        return np.stack(
            [
                self.corrections[c % len(self.corrections)](channel, None if earlier is None else earlier[c])
                for c, channel in enumerate(pressure_pa)
            ]
        )

    def _sound_flags(
        self, window: Window, levels: list[ChannelLevels], used: list[int], full_scale_db: Floats
    ) -> set[Flag]:
        # A calibrator's first 60 ms already take the Fast level to within 5 dB of its own.
        loud_pa2 = rms_pa(min(calibrator.CALIBRATOR_LEVELS_DB) - calibrator.NEAR_DB - 5) ** 2
        self._after_calibrator = any(
            levels[c].fast_pa2.max() > loud_pa2
            and calibrator.sounds_like_calibrator(window.samples[c], full_scale_db[c], self._after_calibrator)
            for c in used
        )
        # A calibrator covers one microphone, which makes the other look dead.
        calibrating = self._after_calibrator or "calibrator" in window.flags
        conditions: dict[Flag, bool] = {
            "calibrator": calibrating,
            "clipped": not window.clipped_channels.isdisjoint(used),
            "dead_channel": 0 < len(used) < len(levels) and not calibrating,
            "silence": not used,
        }
        return {flag for flag, holds in conditions.items() if holds}

    def _scores(self, pressure_pa: Floats, laeq_db: float, flags: set[Flag]) -> dict[str, float]:
        lowest_db, highest_db = self.scorer.level_range_db
        if not lowest_db - _RANGE_MARGIN_DB <= laeq_db <= highest_db + _RANGE_MARGIN_DB:
            flags.add("out_of_range")
        try:
            scores = self.scorer.score(pressure_pa)
            if not all(map(math.isfinite, scores.values())) or scores.get("annoyance", 0) > 10:
                raise ValueError(f"it gave {scores}")
        except Skipped:
            flags.add("model_skipped")
        except Exception as error:  # whatever the model does, the levels go out
            log.error("the model failed: %s", error)
            flags.add("model_fault")
        else:
            return {
                name: float(f"{round(max(value, _LOWEST.get(name, 0)), 4):.5g}")
                for name, value in scores.items()
            }
        return {}
