"""From captured windows to stored readings."""

import logging
from collections import Counter
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import msgspec

from dinwatch.capture.source import Captured
from dinwatch.core.config import Config
from dinwatch.core.indicators.sample import Sample, decode_sample
from dinwatch.core.pipeline import Pipeline, Result, Scorer
from dinwatch.core.reading import Flag, Reading, utc_time
from dinwatch.core.response import ResponseCorrection, read_response
from dinwatch.delivery.outbox import Message
from dinwatch.delivery.store import Store
from dinwatch.service.calibrations import Calibrations
from dinwatch.service.clock import Clock
from dinwatch.service.drift import DriftWatch
from dinwatch.service.grading import GradeWatch
from dinwatch.service.steps import MEMORY_S, Steps, observations

log = logging.getLogger(__name__)

_HARMLESS_TO_DRIFT: set[Flag] = {"model_fault", "model_skipped", "out_of_range", "replay"}


def response_corrections(config: Config) -> list[ResponseCorrection]:
    return [ResponseCorrection(*read_response(path)) for path in config.calibration.response_file or []]


def make_pipeline(config: Config, scorer: Scorer) -> Pipeline:
    """Its `full_scale_db` is still to be set, for the inputs that the device turns out to have."""
    corrections = response_corrections(config)
    return Pipeline(scorer, [], config.calibration.noise_floor_db, corrections, config.levels.third_octaves)


class Recorded(NamedTuple):
    sample: Sample
    has_alert: bool


class Recorder:
    def __init__(self, config: Config, scorer: Scorer, store: Store, clock: Clock) -> None:
        self._node, self._store, self._clock = config.node, store, clock
        self._pipeline = make_pipeline(config, scorer)
        self._config = config
        self._times_corrected = False
        if not clock.is_trusted():
            log.warning(
                "no time service has set the clock; until one does, "
                "readings are flagged and stay out of daily "
                "figures, FIWARE and SensorThings. If the clock is right, set clock.always_trusted"
            )
        self.calibrations, self.drift = Calibrations(config), DriftWatch(config.storage.directory)
        self.grading = GradeWatch(config.health.grade_microphones)
        self.inputs = config.audio.channels or [1]
        self.calibrations.in_use(self.inputs)
        self.count = 0
        self.flag_counts: Counter[Flag] = Counter()
        self.last_flags: list[Flag] = []
        self.last_start: datetime | None = None
        self.dead_input: int | None = None

    @cached_property
    def _steps(self) -> Steps:
        """Made when first needed, so that going through a day's readings does not delay the start."""
        return Steps(self._config, self._store.recent_readings(MEMORY_S))

    def record(self, captured: Captured) -> Recorded:
        self.calibrations.refresh()
        self.inputs = captured.inputs
        calibration = self.calibrations.in_use(self.inputs)
        self._pipeline.full_scale_db = [channel.full_scale_db for channel in calibration]
        result = self._pipeline.measure(captured.window)
        self._note(result, str([(c.full_scale_db, str(c.measured_at)) for c in calibration]))
        self.grading.add(captured.window, result)

        # Trust first: if the clock is set between the two, the reading is flagged rather than wrong.
        trusted = self._clock.is_trusted()
        start_s = self._clock.unix_s(captured.start_monotonic_s)
        self.last_start = start = utc_time(start_s)
        fields = msgspec.structs.asdict(result.measurement)
        fields["flags"] = sorted(fields["flags"] + ([] if trusted else ["clock_unsynced"]))
        boot, monotonic_s = (None, None) if trusted else (self._clock.boot, captured.start_monotonic_s)
        site = self._node.site.id if self._node.site else None

        reading = Reading(schema=1, node=self._node.id, site=site, store_id="", seq=0, start=start, **fields)
        sample = decode_sample(msgspec.json.encode(reading))
        notices, has_alert = self._steps.advance(sample)

        def compose(store_id: str, seq: int) -> list[Message]:
            payload = msgspec.json.encode(msgspec.structs.replace(reading, store_id=store_id, seq=seq))
            # Notices first: a broker that loses one then loses the reading too, which a hub asks for again.
            return [
                *notices(store_id, seq),
                Message("reading", payload, start.timestamp(), boot, monotonic_s, seq),
                *observations(self._config, sample),
            ]

        self._store.add(compose)
        return Recorded(sample, has_alert)

    def correct_times(self) -> bool:
        """Once the clock is trusted, dates some of this boot's earlier readings anew. Says whether it did."""
        if self._times_corrected or not self._clock.is_trusted():
            return False
        count = self._store.correct_times(self._clock.boot, self._corrected)
        self._times_corrected = not count and not self._store.disk_problem
        return bool(count)

    def _corrected(self, message: Message) -> list[Message]:
        assert message.monotonic_s is not None
        reading = msgspec.json.decode(message.payload, type=Reading)
        reading.start = utc_time(self._clock.unix_s(message.monotonic_s))
        reading.flags = sorted(
            "clock_corrected" if flag == "clock_unsynced" else flag for flag in reading.flags
        )
        payload = msgspec.json.encode(reading)
        corrected = Message(message.topic, payload, reading.start.timestamp(), seq=message.seq)
        return [corrected, *observations(self._config, decode_sample(payload))]

    def _note(self, result: Result, calibration: str) -> None:
        self.count += 1
        self.last_flags, levels_db = result.measurement.flags, result.channel_laeq_db
        self.flag_counts.update(self.last_flags)
        self.dead_input = self.inputs[1 - min(levels_db)] if "dead_channel" in self.last_flags else None
        if len(levels_db) == 2 and _HARMLESS_TO_DRIFT.issuperset(self.last_flags):
            self.drift.add(levels_db[0] - levels_db[1], calibration)
