"""One quantity's mean at each seat, from recordings or from nodes' readings."""

import functools
import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dinwatch.core.audio_file import AUDIO_SUFFIXES
from dinwatch.core.clip_file import calibration_of, read_note
from dinwatch.core.errors import UserError
from dinwatch.core.hearing.core_loudness import SoundField
from dinwatch.core.indicators.sample import Sample
from dinwatch.core.model import Model
from dinwatch.core.pipeline import Pipeline
from dinwatch.core.reading import Measurement
from dinwatch.core.readings_file import read_samples
from dinwatch.core.windows import file_windows
from dinwatch_convert.cabin.seats import Seat
from dinwatch_convert.parallel import parallel_map

log = logging.getLogger(__name__)

_Windows = list[tuple[float, float]]  # each one's value and duration
_model = functools.cache(Model)


@dataclass(frozen=True)
class SeatMeter:
    quantity: str
    full_scale_db: Sequence[float] | None  # for recordings that have no note of their own
    model: Path | None
    sound_field: SoundField

    def values(self, seats: Sequence[Seat], jobs: int) -> list[float | None]:
        """None for a seat whose file cannot be used; the reason is logged."""
        _model(self.model, self.sound_field)  # a mistake that is not one file's is reported once, and first
        paths = list(dict.fromkeys(seat.path for seat in seats))
        by_path = dict(
            zip(paths, parallel_map(self._by_node, [(path,) for path in paths], jobs, "seats"), strict=True)
        )
        values: list[float | None] = []
        for seat in seats:
            try:
                values.append(self._mean(seat, by_path[seat.path]))
            except UserError as error:
                log.error("row %s, seat %s: %s", seat.row, seat.seat, error)
                values.append(None)
        return values

    def _by_node(self, path: Path) -> dict[str, _Windows] | UserError:
        windows: dict[str, _Windows] = defaultdict(list)
        try:
            is_audio = path.suffix.lower() in AUDIO_SUFFIXES
            for reading in self._measured(path) if is_audio else read_samples(path, Counter()):
                own = windows[reading.node if isinstance(reading, Sample) else ""]
                if reading.valid and isinstance(value := getattr(reading, self.quantity), float):
                    own.append((value, reading.duration_s))
        except UserError as error:
            return error
        except OSError as error:
            return UserError(f"{path}: cannot open it: {error.strerror}")
        return windows

    def _measured(self, path: Path) -> list[Measurement]:
        full_scale_db = calibration_of(path, read_note(path), self.full_scale_db)
        pipeline = Pipeline(_model(self.model, self.sound_field), full_scale_db)
        return [pipeline.measure(window).measurement for window in file_windows(path)]

    def _mean(self, seat: Seat, by_node: dict[str, _Windows] | UserError) -> float:
        if isinstance(by_node, UserError):
            raise by_node
        if len(by_node) > 1 and not seat.node:
            raise UserError(
                f"{seat.path} holds readings of {len(by_node)} nodes; name one in a column named node"
            )
        if not (windows := by_node.get("") or by_node.get(seat.node or next(iter(by_node)))):
            raise UserError(
                f"{seat.path} has no valid window with {self.quantity}{seat.node and f' from {seat.node}'}"
            )
        values, durations_s = np.transpose(windows)
        if self.quantity == "laeq_db":
            return round(10 * float(np.log10(np.average(10 ** (values / 10), weights=durations_s))), 2)
        return round(float(np.average(values, weights=durations_s)), 3)
