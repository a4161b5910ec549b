"""A data set's clips as arrays for training: the node's features, and the labels on the same grid."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dinwatch.core.features import auditory, loudness
from dinwatch.core.units import WINDOW_S, Floats
from dinwatch_convert.dataset.store import Clip
from dinwatch_convert.parallel import parallel_map

_ESTIMATE_TIMES_S = loudness.ESTIMATE_START_S + np.arange(0, WINDOW_S, 1 / loudness.ESTIMATE_RATE_HZ)


class Examples(NamedTuple):
    """Arrays whose first axis runs over the examples."""

    features: dict[str, Floats]
    goals: dict[str, Floats]

    def take(self, rows: np.ndarray | slice) -> "Examples":
        return Examples(*({name: array[rows] for name, array in part.items()} for part in self))

    @property
    def size(self) -> int:
        return len(next(iter(self.features.values())))

    def batches(self, size: int) -> Iterator["Examples"]:
        return (self.take(slice(first, first + size)) for first in range(0, self.size, size))


def load_examples(clips: Sequence[Clip], kinds: list[str], jobs: int) -> Examples:
    """An example for each audio channel."""
    examples = Examples({}, {})
    for index, channels in enumerate(parallel_map(_channels, [(c, kinds) for c in clips], jobs, "features")):
        for row, channel in enumerate(channels, start=2 * index):
            for part, arrays in zip(examples, channel, strict=True):
                for name, array in arrays.items():
                    if name not in part:
                        part[name] = np.empty((2 * len(clips), *array.shape), np.float32)
                    part[name][row] = array
    return examples


def _channels(clip: Clip, kinds: list[str]) -> list[Examples]:
    labels, sources = clip.labels(), clip.sources()
    return [
        Examples(
            auditory.features(pressure_pa),
            {
                "loudness_sone": _at_estimate_times(labels.loudness_sone[channel]),
                "sharpness_acum": _at_estimate_times(labels.sharpness_acum[channel]),
                "roughness_asper": _whole_barks(labels.channel_asper[channel]),
                "fluctuation_vacil": _whole_barks(labels.channel_vacil[channel]),
                "kinds": np.sqrt([sources[channel].get(kind, 0) for kind in kinds]),
            },
        )
        for channel, pressure_pa in enumerate(clip.pressure_pa())
    ]


def _at_estimate_times(trace: Floats) -> Floats:
    return np.interp(_ESTIMATE_TIMES_S, np.arange(len(trace)) * WINDOW_S / len(trace), trace)


def _whole_barks(half_barks: Floats) -> Floats:
    """47 channels to 23 with the same sum: those between two whole Barks are shared out."""
    between = half_barks[:, ::2] / 2
    between[:, [0, -1]] *= 2
    return np.asarray(half_barks[:, 1::2] + between[:, :-1] + between[:, 1:])
