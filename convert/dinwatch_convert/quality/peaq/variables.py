"""PEAQ's 11 model output variables: which frames count, and how they are averaged."""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from dinwatch.core.errors import UserError
from dinwatch.core.units import Floats
from dinwatch_convert.quality.peaq.ear import HOP
from dinwatch_convert.quality.peaq.frame_measures import Measures, measure_frames
from dinwatch_convert.quality.peaq.grade import VARIABLES, difference_grade

Variables = dict[str, float]  # the 11, and ODG

_SETTLING_FRAMES = 24  # half a second
_RUN_FRAMES = 4
_NARROWEST_BINS = 346


class Peaq(NamedTuple):
    whole: Variables
    channels: list[Variables | None]  # each as if it were alone; None where the reference is silent


def peaq(reference: Floats, test: Floats) -> Peaq:
    """Two aligned signals at 48 kHz, (channel, sample), with full scale at 1."""
    if reference.shape[1] >= (_SETTLING_FRAMES + _RUN_FRAMES) * HOP:
        measures, channels = measure_frames(reference, test), list(range(len(reference)))
        if whole := _averaged(measures, channels, -1):
            return Peaq(whole, [_averaged(measures, [channel], channel) for channel in channels])
    raise UserError("PEAQ needs a reference whose sound, above -58 dBFS, goes on beyond its first 0.6 s")


def _averaged(measures: Measures, channels: list[int], detection_column: int) -> Variables | None:
    own = {name: values[:, channels] for name, values in measures.items()}
    frames, active = np.arange(len(own["is_active"])), np.flatnonzero(own["is_active"].any(axis=1))
    if not len(active):
        return None
    counted = (frames >= active[0]) & (frames <= active[-1])
    settled = counted & (frames >= _SETTLING_FRAMES)
    if settled.sum() < _RUN_FRAMES:
        return None
    loud = settled & (frames >= own["is_loud"].any(axis=1).argmax() + 3)
    wide = counted[:, None] & (own["reference_bandwidth"] > _NARROWEST_BINS)
    runs = np.lib.stride_tricks.sliding_window_view(
        np.sqrt(own["modulation_1"][settled]), _RUN_FRAMES, axis=0
    )
    weights = settled[:, None] * own["modulation_weight"]
    by_channel = {
        "BandwidthRefB": _mean(own["reference_bandwidth"], wide),
        "BandwidthTestB": _mean(own["test_bandwidth"], wide),
        "TotalNMRB": 10 * np.log10(_mean(own["noise_to_mask"], counted[:, None])),
        "WinModDiff1B": np.sqrt(np.mean(runs.mean(axis=-1) ** 4, axis=0)),
        "EHSB": 1000 * _mean(own["harmonics"], (counted & own["is_energetic"].any(axis=1))[:, None]),
        "AvgModDiff1B": _mean(own["modulation_1"], weights),
        "AvgModDiff2B": _mean(own["modulation_2"], weights),
        "RmsNoiseLoudB": np.sqrt(_mean(own["noise_loudness"] ** 2, loud[:, None])),
        "RelDistFramesB": _mean(own["is_disturbed"], counted[:, None]),
    }
    values = {name: float(np.mean(each)) for name, each in by_channel.items()}
    probability, steps = (
        measures[name][counted, detection_column] for name in ("detection", "detection_steps")
    )
    values["MFPDB"] = max(accumulate(probability.tolist(), lambda held, p: 0.9 * held + 0.1 * p, initial=0.0))
    heard = steps[probability > 0.5]
    values["ADBB"] = float(np.log10(heard.mean())) if heard.any() else -0.5 if len(heard) else 0.0
    return {name: values[name] for name in VARIABLES} | {"ODG": difference_grade(values)}


def _mean(values: Floats, weights: np.ndarray) -> Floats:
    """Over frames. It is 0 where none counts, as in PQevalAudio."""
    return np.asarray((values * weights.astype(float)).sum(axis=0) / np.maximum(weights.sum(axis=0), 1e-300))
