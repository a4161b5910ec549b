"""Sound levels by IEC 61672-1."""

from dataclasses import dataclass

import numpy as np

from dinwatch.core.units import SAMPLE_RATE_HZ, WINDOW_S, Floats, level_db
from dinwatch.core.weighting import WeightingFilter

THIRD_OCTAVE_CENTRES_HZ = 1000 * 10 ** (np.arange(-17, 14) / 10)

_FAST_S = 0.125  # 5.8.1
_STEP_SAMPLES = 48  # the Fast level is followed every millisecond
_STEPS_PER_S = SAMPLE_RATE_HZ // _STEP_SAMPLES
_FAST_KEEP = np.exp(-1 / (_STEPS_PER_S * _FAST_S))
_FAST_GROWTH = _FAST_KEEP ** -np.arange(1, WINDOW_S * _STEPS_PER_S + 1)
_CHUNK_SAMPLES = 2 * SAMPLE_RATE_HZ  # small enough to stay in the processor's cache
_NOTHING_DB = -20  # a level below this is digital silence, not a measurement


@dataclass(frozen=True)
class ChannelLevels:
    """One window of one channel."""

    a_weighted_pa2: Floats  # the mean square of each millisecond
    fast_pa2: Floats
    c_peak_pa: float

    @property
    def laeq_db(self) -> float:
        return float(level_db(self.a_weighted_pa2.mean()))

    @property
    def seconds_pa2(self) -> Floats:
        whole = len(self.a_weighted_pa2) // _STEPS_PER_S * _STEPS_PER_S
        return np.asarray(self.a_weighted_pa2[:whole].reshape(-1, _STEPS_PER_S).mean(axis=1))


class LevelMeter:
    """One channel's meter. Its filters run on from window to window, so a burst counts wherever it falls."""

    def __init__(self) -> None:
        self._weighting = WeightingFilter()
        self._fast_pa2: float | None = None

    def __call__(self, pressure_pa: Floats) -> ChannelLevels:
        pressure_pa = pressure_pa[: len(pressure_pa) // _STEP_SAMPLES * _STEP_SAMPLES]
        squares, peak_pa = [], 0.0
        for first in range(0, len(pressure_pa), _CHUNK_SAMPLES):
            a_weighted, c_weighted = self._weighting(pressure_pa[first : first + _CHUNK_SAMPLES])
            steps = a_weighted.reshape(-1, _STEP_SAMPLES)
            squares.append(np.einsum("ij,ij->i", steps, steps))
            peak_pa = max(peak_pa, float(c_weighted.max()), -float(c_weighted.min()))
        mean_squares = np.concatenate(squares, dtype=np.float64) / _STEP_SAMPLES
        fast = [
            self._fast(mean_squares[i : i + len(_FAST_GROWTH)])
            for i in range(0, len(mean_squares), len(_FAST_GROWTH))
        ]
        return ChannelLevels(mean_squares, np.concatenate(fast), peak_pa)

    def _fast(self, mean_squares: Floats) -> Floats:
        if self._fast_pa2 is None:
            # Start from the background: from zero, the first window's LAF90 would be too low.
            self._fast_pa2 = float(
                min(part.mean() for part in np.array_split(mean_squares[:_STEPS_PER_S], 8))
            )
        growth = _FAST_GROWTH[: len(mean_squares)]
        fast: Floats = (self._fast_pa2 + (1 - _FAST_KEEP) * np.cumsum(mean_squares * growth)) / growth
        self._fast_pa2 = float(fast[-1]) if fast[-1] > 1e-30 else 0.0
        return fast


def reported_db(mean_square_pa2: float | Floats, digits: int) -> list[float | None]:
    return [
        round(db, digits) if db > _NOTHING_DB else None for db in np.ravel(level_db(mean_square_pa2)).tolist()
    ]


def combined_levels(channels: list[ChannelLevels]) -> dict[str, float | list[float | None] | None]:
    """The reading's measured fields: energy means of the channels, and the larger for maxima."""
    if not channels:
        return dict.fromkeys(("laeq_db", "lafmax_db", "lcpeak_db", "laf10_db", "laf90_db")) | {
            "laeq_1s_db": []
        }
    fast_pa2 = np.sort(np.mean([channel.fast_pa2[::5] for channel in channels], axis=0))
    squares_pa2 = {
        "laeq_db": np.mean([channel.a_weighted_pa2.mean() for channel in channels]),
        "lafmax_db": max(channel.fast_pa2.max() for channel in channels),
        "lcpeak_db": max(channel.c_peak_pa for channel in channels) ** 2,
        "laf10_db": fast_pa2[len(fast_pa2) * 9 // 10],
        "laf90_db": fast_pa2[len(fast_pa2) // 10],
    }
    return dict(zip(squares_pa2, reported_db(np.array(list(squares_pa2.values())), 2), strict=True)) | {
        "laeq_1s_db": reported_db(np.mean([channel.seconds_pa2 for channel in channels], axis=0), 1)
    }


def third_octave_pa2(pressure_pa: Floats) -> Floats:
    """The mean square in ideal base-10 third octaves (IEC 61260-1), averaged over (channel, sample)."""
    length = pressure_pa.shape[1]
    power = sum(np.abs(np.fft.rfft(channel, norm="ortho")) ** 2 for channel in pressure_pa)
    edges_hz = np.append(THIRD_OCTAVE_CENTRES_HZ * 10**-0.05, THIRD_OCTAVE_CENTRES_HZ[-1] * 10**0.05)
    edges = np.ceil(edges_hz * length / SAMPLE_RATE_HZ).astype(int)
    return np.asarray(np.add.reduceat(power, edges, dtype=float)[:-1] * 2 / pressure_pa.size)
