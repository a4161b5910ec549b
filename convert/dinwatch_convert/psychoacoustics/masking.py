"""Masking in ISO 532-1: the decay of core loudness in time, and its upper slopes along the Bark scale."""

import numpy as np

from dinwatch.core.hearing.iso532_tables import BAND_TOP_BARK, SLOPE_RANGE_SONE_PER_BARK, UPPER_SLOPE
from dinwatch.core.units import SAMPLE_RATE_HZ, Floats
from dinwatch_convert.psychoacoustics.compiled import DENORMAL_GUARD, kernel
from dinwatch_convert.psychoacoustics.third_octaves import SAMPLES_PER_FRAME

BARK = np.arange(1, 241) / 10

_SHORT_S, _LONG_S, _VARIABLE_S = 0.005, 0.015, 0.075  # 6.3
_LANES = 32  # the 20 bands, padded to whole vector registers


def _decay_coefficients() -> tuple[float, ...]:
    p = (_VARIABLE_S + _LONG_S) / (_VARIABLE_S * _SHORT_S)
    roots = -p / 2 + np.array([1, -1]) * np.sqrt(p**2 / 4 - 1 / (_SHORT_S * _VARIABLE_S))
    d = _VARIABLE_S * (roots[0] - roots[1])
    (e1, e2), (k1, k2) = np.exp(roots / SAMPLE_RATE_HZ), _VARIABLE_S * roots + 1
    coupled = np.array([e1 - e2, k2 * e1 - k1 * e2, k1 * e1 - k2 * e2, k1 * k2 * (e1 - e2)]) / d
    return (*coupled.tolist(), *np.exp(-1 / (SAMPLE_RATE_HZ * np.array([_LONG_S, _VARIABLE_S]))).tolist())


_B0, _B1, _B2, _B3, _B4, _B5 = _decay_coefficients()


@kernel
def decayed(core: Floats) -> Floats:
    """The non-linear decay of core loudness, (frame, band) at 2 kHz, stepped at 48 kHz."""
    frames, bands = core.shape
    n = _LANES
    result = np.empty_like(core)
    s = np.zeros(4 * n)  # output, second state, input, the input's step
    for frame in range(frames):
        following = min(frame + 1, frames - 1)
        for b in range(bands):
            s[2 * n + b] = core[frame, b] + DENORMAL_GUARD
            s[3 * n + b] = (core[following, b] - core[frame, b]) / SAMPLES_PER_FRAME
        for step in range(SAMPLES_PER_FRAME):
            for b in range(n):
                o, v, u = s[b], s[n + b], s[2 * n + b] + step * s[3 * n + b]
                fast = max(u, _B2 * o - _B3 * v)
                falling = fast if o > v else max(u, _B4 * o)
                falling_v = min(fast, _B0 * o - _B1 * v) if o > v else falling
                rising_v = u if (u - o < 1e-5) & (u <= v) else u + _B5 * (v - u)
                s[b] = falling if u < o else u
                s[n + b] = falling_v if u < o else rising_v
            if step == 0:
                for b in range(bands):
                    result[frame, b] = s[b] if s[b] > 2 * DENORMAL_GUARD else 0.0
    return result


@kernel
def spread(core: Floats, pattern_every: int) -> tuple[Floats, Floats]:
    """Total loudness of each frame of (frame, band), and specific loudness at BARK of every n-th frame."""
    frames, bands = core.shape
    total = np.empty(frames)
    patterns = np.zeros((-(-frames // pattern_every), len(BARK)))
    for frame in range(frames):
        point = 0 if frame % pattern_every == 0 else len(BARK)
        pattern = patterns[frame // pattern_every]
        area, bark, height, row = 0.0, 0.0, 0.0, 0
        for band in range(bands + 1):
            floor = core[frame, band] if band < bands else 0.0
            top = BAND_TOP_BARK[band] + 0.0001
            while bark < top:
                if height <= floor:
                    if height < floor:
                        row = 0
                    height, slope, end, end_height = floor, 0.0, top, floor
                else:
                    while row < len(UPPER_SLOPE) - 1 and SLOPE_RANGE_SONE_PER_BARK[row] >= height:
                        row += 1
                    slope = UPPER_SLOPE[row, min(band - 1, 7)]
                    end_height = max(SLOPE_RANGE_SONE_PER_BARK[row], floor)
                    end = bark + (height - end_height) / slope
                    if end > top:
                        end, end_height = top, height - (top - bark) * slope
                area += (height + end_height) / 2 * (end - bark)
                while point < len(BARK) and BARK[point] <= end:
                    pattern[point] = height - (BARK[point] - bark) * slope
                    point += 1
                bark, height = end, end_height
        total[frame] = area
    return total, patterns
