"""The exact metrics in the place of a model, so that the node's pipeline can run with either."""

import math
from dataclasses import asdict, fields

import numpy as np

from dinwatch.core.hearing.core_loudness import SoundField
from dinwatch.core.units import SAMPLE_RATE_HZ, Floats
from dinwatch.core.windows import SHORTEST_S
from dinwatch_convert.psychoacoustics.annoyance import Metrics, metrics


class ExactScorer:
    version = "exact"
    outputs = frozenset(field.name for field in fields(Metrics))
    shortest_s = SHORTEST_S
    level_range_db = (-math.inf, 120.0)  # where ISO 532-1's Table A.3 ends

    def __init__(self, field: SoundField = "free") -> None:
        self.sound_field = field

    def score(self, pressure_pa: Floats) -> dict[str, float]:
        """The mean of the channels' metrics."""
        distinct = pressure_pa[:1] if np.array_equal(pressure_pa[0], pressure_pa[-1]) else pressure_pa
        channels = [asdict(metrics(channel, SAMPLE_RATE_HZ, self.sound_field)) for channel in distinct]
        return {name: (channels[0][name] + channels[-1][name]) / 2 for name in channels[0]}
