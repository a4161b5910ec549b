"""A data set's clips as examples: the node's features, and the labels that each kind of network learns."""

from collections.abc import Sequence

import numpy as np

from dinwatch.core.features import FEATURE_SETS, auditory, loudness
from dinwatch.core.units import WINDOW_S, Floats, exceeded
from dinwatch_convert.dataset.store import Clip
from dinwatch_convert.parallel import parallel_map
from dinwatch_convert.psychoacoustics import psychoacoustic_annoyance
from dinwatch_convert.training.examples import Examples, joined

_ESTIMATE_TIMES_S = loudness.ESTIMATE_START_S + np.arange(0, WINDOW_S, 1 / loudness.ESTIMATE_RATE_HZ)


def channel_examples(clips: Sequence[Clip], kinds: list[str], jobs: int) -> Examples:
    """An example for each audio channel, with the sensations moment by moment."""
    return joined(parallel_map(_channels, [(clip, kinds) for clip in clips], jobs, "features"))


def window_examples(clips: Sequence[Clip], feature_set: str, names: Sequence[str], jobs: int) -> Examples:
    """An example for each clip, with those features and the exact values of a reading."""
    return joined(parallel_map(_window, [(clip, feature_set, names) for clip in clips], jobs, "features"))


def exact_values(clip: Clip) -> dict[str, float]:
    labels = clip.labels()
    traces = {
        "loudness_sone": labels.loudness_sone,
        "sharpness_acum": labels.sharpness_acum,
        "roughness_asper": labels.channel_asper.sum(axis=2),
        "fluctuation_vacil": labels.channel_vacil.sum(axis=2),
    }
    values = {name: [exceeded(trace) for trace in channels] for name, channels in traces.items()}
    values["psychoacoustic_annoyance"] = list(map(psychoacoustic_annoyance, *values.values()))
    return {name: float(np.mean(channels)) for name, channels in values.items()}


def _window(clip: Clip, feature_set: str, names: Sequence[str]) -> Examples:
    features = FEATURE_SETS[feature_set].of_window(clip.pressure_pa())
    return Examples(
        {name: features[name][None] for name in names},
        {name: np.array([value]) for name, value in exact_values(clip).items()},
    )


def _channels(clip: Clip, kinds: list[str]) -> Examples:
    labels = clip.labels()
    return Examples(
        FEATURE_SETS[auditory.NAME].of_window(clip.pressure_pa()),
        {
            "loudness_sone": _at_estimate_times(labels.loudness_sone),
            "sharpness_acum": _at_estimate_times(labels.sharpness_acum),
            "roughness_asper": _whole_barks(labels.channel_asper),
            "fluctuation_vacil": _whole_barks(labels.channel_vacil),
            "kinds": np.sqrt([[shares.get(kind, 0) for kind in kinds] for shares in clip.sources()]),
        },
    )


def _at_estimate_times(traces: Floats) -> Floats:
    times_s = np.arange(traces.shape[1]) * WINDOW_S / traces.shape[1]
    return np.array([np.interp(_ESTIMATE_TIMES_S, times_s, trace) for trace in traces])


def _whole_barks(half_barks: Floats) -> Floats:
    """47 channels to 23 with the same sum: those between two whole Barks are shared out."""
    between = half_barks[..., ::2] / 2
    between[..., [0, -1]] *= 2
    return np.asarray(half_barks[..., 1::2] + between[..., :-1] + between[..., 1:])
