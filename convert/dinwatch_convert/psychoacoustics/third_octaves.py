"""The third-octave filter bank of ISO 532-1."""

import numpy as np

from dinwatch.core.hearing.iso532_tables import THIRD_OCTAVE_HZ
from dinwatch.core.units import SAMPLE_RATE_HZ, Floats
from dinwatch_convert.psychoacoustics.compiled import DENORMAL_GUARD, kernel

SAMPLES_PER_FRAME = 24  # band levels are kept at 2 kHz (6.3)

# Tables A.1 and A.2: the gain, then a1 and a2 of three sections whose numerators are
# (1, 2, 1), (1, 0, -1) and (1, -2, 1)
# fmt: off
_FILTERS = np.array([
    [4.30764e-11, -1.99932974, 0.999340547, -1.999624929, 0.999638074, -1.999693477, 0.999702366],
    [8.5934e-11, -1.999152742, 0.999169869, -1.999523552, 0.999544384, -1.999611227, 0.999625315],
    [1.71424e-10, -1.9989279, 0.99895504, -1.999393433, 0.999426447, -1.999505996, 0.999528323],
    [3.41944e-10, -1.99864164, 0.99868465, -1.999225673, 0.999277993, -1.999370846, 0.999406229],
    [6.82035e-10, -1.9982762, 0.99834436, -1.99900822, 0.999091134, -1.999196471, 0.999252545],
    [1.36026e-09, -1.99780812, 0.99791612, -1.99872455, 0.99885594, -1.99897024, 0.9990591],
    [2.71261e-09, -1.99720614, 0.99737726, -1.99835172, 0.99855994, -1.9986748, 0.99881562],
    [5.4087e-09, -1.99642818, 0.99669929, -1.99785748, 0.99818742, -1.99828603, 0.99850918],
    [1.07826e-08, -1.99541695, 0.99584645, -1.99719587, 0.99771865, -1.99776994, 0.99812354],
    [2.1491e-08, -1.99409345, 0.99477378, -1.99630053, 0.99712882, -1.99707795, 0.99763822],
    [4.28228e-08, -1.99234757, 0.99342507, -1.9950746, 0.99638682, -1.99613993, 0.9970276],
    [8.54316e-08, -1.9899977, 0.9917039, -1.99336212, 0.99544001, -1.99484018, 0.99624694],
    [1.70009e-07, -1.986877, 0.989578, -1.99097726, 0.99426868, -1.99305457, 0.99528266],
    [3.38215e-07, -1.9826307, 0.9869053, -1.9875824, 0.99279474, -1.99053998, 0.99406855],
    [6.7199e-07, -1.9768066, 0.9835692, -1.9826991, 0.99095239, -1.9869642, 0.99255074],
    [1.33531e-06, -1.9686708, 0.979363, -1.9755658, 0.9886269, -1.9817892, 0.99063222],
    [2.65172e-06, -1.9571739, 0.9740675, -1.9650381, 0.9856954, -1.9742145, 0.9882088],
    [5.25477e-06, -1.9408267, 0.9674946, -1.9493928, 0.9820487, -1.9630599, 0.9851906],
    [1.0378e-05, -1.9173652, 0.9594106, -1.9259652, 0.9775524, -1.9465023, 0.9814629],
    [2.0487e-05, -1.882982, 0.9491884, -1.890484, 0.9718613, -1.9214903, 0.9767128],
    [4.05198e-05, -1.832286, 0.9362128, -1.836622, 0.9646271, -1.883581, 0.9706277],
    [7.97914e-05, -1.757472, 0.9201424, -1.754839, 0.955663, -1.826028, 0.9629985],
    [0.000156511, -1.646858, 0.900367, -1.630837, 0.9446465, -1.738601, 0.9534572],
    [0.000304954, -1.483684, 0.875823, -1.444527, 0.9310597, -1.606002, 0.9413285],
    [0.000599157, -1.243365, 0.844977, -1.165719, 0.9141877, -1.405453, 0.925604],
    [0.00116544, -0.89835, 0.808287, -0.76061, 0.894757, -1.108334, 0.9059646],
    [0.00227488, -0.41523, 0.760951, -0.19495, 0.871206, -0.675, 0.878667],
    [0.00391006, 0.5063, 0.857692, 0.19464, 0.72353, -0.09769, 0.852696],
])
# fmt: on

_LANES = 32  # the 28 bands, padded to whole vector registers
_SMOOTHING_S = 2 / (3 * np.minimum(THIRD_OCTAVE_HZ, 1000))  # 6.3


def band_power_pa2(pressure_pa: Floats, *, smoothed: bool) -> Floats:
    """(band, frame) at 2 kHz: the standard's smoothed power, or else each frame's mean square."""
    table = np.zeros((8, _LANES))
    table[:7, :28] = _FILTERS.T
    table[7, :28] = np.exp(-1 / (SAMPLE_RATE_HZ * _SMOOTHING_S))
    return np.ascontiguousarray(_filter(pressure_pa, table.ravel(), smoothed).T[:28])


def power_response(frequency_hz: Floats) -> Floats:
    """Each filter's squared magnitude, (band, frequency)."""
    delay = np.exp(-2j * np.pi * frequency_hz / SAMPLE_RATE_HZ)
    poles = 1 + _FILTERS[:, 1::2, None] * delay + _FILTERS[:, 2::2, None] * delay**2
    return np.asarray(np.abs(_FILTERS[:, :1] * (1 - delay**2) ** 3 / poles.prod(axis=1)) ** 2)


@kernel
def _filter(pressure_pa: Floats, table: Floats, smoothed: bool) -> Floats:
    # All bands advance together, in flat arrays at fixed offsets, so that the band loop vectorises.
    n = _LANES
    power = np.empty((-(-len(pressure_pa) // SAMPLES_PER_FRAME), n))
    s = np.zeros(10 * n)
    for sample in range(len(pressure_pa)):
        pressure = pressure_pa[sample] + DENORMAL_GUARD * (1 + sample % 3)
        for b in range(n):
            x = pressure * table[b]
            y = x + s[b]
            s[b] = 2 * x - table[n + b] * y + s[n + b]
            s[n + b] = x - table[2 * n + b] * y
            x = y + s[2 * n + b]
            s[2 * n + b] = s[3 * n + b] - table[3 * n + b] * x
            s[3 * n + b] = -y - table[4 * n + b] * x
            y = x + s[4 * n + b]
            s[4 * n + b] = -2 * x - table[5 * n + b] * y + s[5 * n + b]
            s[5 * n + b] = x - table[6 * n + b] * y
            square, keep = y * y, table[7 * n + b]
            s[6 * n + b] = square + keep * (s[6 * n + b] - square)
            s[7 * n + b] = s[6 * n + b] + keep * (s[7 * n + b] - s[6 * n + b])
            s[8 * n + b] = s[7 * n + b] + keep * (s[8 * n + b] - s[7 * n + b])
            s[9 * n + b] += square
        frame, phase = divmod(sample, SAMPLES_PER_FRAME)
        if smoothed and phase == 0:
            power[frame] = s[8 * n : 9 * n]
        elif not smoothed and (phase == SAMPLES_PER_FRAME - 1 or sample == len(pressure_pa) - 1):
            power[frame] = s[9 * n :] / (phase + 1)
            s[9 * n :] = 0
    return power
