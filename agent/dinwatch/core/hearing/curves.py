"""Published curves of the roughness and fluctuation models.

Sources: Zwicker and Fastl, Psychoacoustics (Bark scale, threshold, ear); Daniel and Weber 1997
(roughness); Osses, García and Kohlrausch 2016 (fluctuation strength).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dinwatch.core.units import Floats


class Curve(NamedTuple):
    """Linear between its points, constant beyond its ends."""

    x: tuple[float, ...]
    y: tuple[float, ...]

    def __call__(self, at: ArrayLike) -> Floats:
        return np.asarray(np.interp(np.asarray(at), self.x, self.y))


# fmt: off
HZ_TO_BARK = Curve(
    (
        0, 50, 100, 150, 200, 250, 300, 350, 400, 450, 510, 570, 630, 700, 770, 840, 920, 1000, 1080,
        1170, 1270, 1370, 1480, 1600, 1720, 1850, 2000, 2150, 2320, 2500, 2700, 2900, 3150, 3400, 3700,
        4000, 4400, 4800, 5300, 5800, 6400, 7000, 7700, 8500, 9500, 10500, 12000, 13500, 15500, 20000,
    ),
    (
        0, 0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4, 4.5, 5, 5.5, 6, 6.5, 7, 7.5, 8, 8.5, 9, 9.5, 10, 10.5, 11,
        11.5, 12, 12.5, 13, 13.5, 14, 14.5, 15, 15.5, 16, 16.5, 17, 17.5, 18, 18.5, 19, 19.5, 20, 20.5,
        21, 21.5, 22, 22.5, 23, 23.5, 24, 24.5,
    ),
)
BARK_TO_HZ = Curve(HZ_TO_BARK.y, HZ_TO_BARK.x)
THRESHOLD_DB_BY_BARK = Curve(
    (
        0, 0.01, 0.17, 0.8, 1, 1.5, 2, 3.3, 4, 5, 6, 8, 10, 12, 13.3, 15, 16, 17, 18, 19, 20, 21, 22,
        23, 24, 24.5, 25,
    ),
    (
        130, 70, 60, 30, 25, 20, 15, 10, 8.1, 6.3, 5, 3.5, 2.5, 1.7, 0, -2.5, -4, -3.7, -1.5, 1.4, 3.8,
        5, 7.5, 15, 48, 60, 130,
    ),
)
ROUGHNESS_EAR_DB_BY_BARK = Curve(
    (0, 10, 12, 13, 14, 15, 16, 16.5, 17, 18, 18.5, 19, 20, 21, 21.5, 22, 22.5, 23, 23.5, 24, 25, 26),
    (
        0, 0, 1.15, 2.31, 3.85, 5.62, 6.92, 7.38, 6.92, 4.23, 2.31, 0, -1.43, -2.59, -3.57, -5.19,
        -7.41, -11.3, -20, -40, -130, -999,
    ),
)
FLUCTUATION_EAR_DB_BY_BARK = Curve(
    (0, 10, 19, 20, 21, 21.5, 22, 22.5, 23, 23.5, 24, 25, 26),
    (0, 0, 0, -1.43, -2.59, -3.57, -5.19, -7.41, -11.3, -20, -40, -130, -999),
)
ROUGHNESS_WEIGHT_BY_BARK = Curve(
    (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24),
    (
        0.15, 0.26, 0.38, 0.47, 0.54, 0.65, 0.76, 0.83, 0.9, 0.98, 0.98, 0.9, 0.8, 0.7, 0.62, 0.54,
        0.49, 0.43, 0.39, 0.35, 0.3, 0.3, 0.3, 0.3, 0.3,
    ),
)
FLUCTUATION_WEIGHT_BY_BARK = Curve(
    (0, 13, 15, 17.5, 24),
    (1, 1, 0.9, 0.7, 0.5),
)
# Roughness by modulation frequency, named after the half-Bark channel each was published for
_WEIGHT_2 = Curve(
    (0, 17, 23, 25, 32, 37, 48, 67, 90, 114, 171, 206, 247, 294, 358),
    (0, 0.8, 0.95, 0.975, 1, 0.975, 0.9, 0.8, 0.7, 0.6, 0.4, 0.3, 0.2, 0.1, 0),
)
_WEIGHT_5 = Curve(
    (0, 32, 43, 56, 69, 92, 120, 142, 165, 231, 277, 331, 397, 502),
    (0, 0.8, 0.95, 1, 0.975, 0.9, 0.8, 0.7, 0.6, 0.4, 0.3, 0.2, 0.1, 0),
)
_WEIGHT_16 = Curve(
    (0, 23.5, 34, 47, 56, 63, 79, 100, 115, 135, 159, 172, 194, 215, 244, 290, 348, 415, 500, 645),
    (0, 0.4, 0.6, 0.8, 0.9, 0.95, 1, 0.975, 0.95, 0.9, 0.85, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0),
)
_WEIGHT_21 = Curve(
    (0, 19, 44, 52.5, 58, 75, 101.5, 114.5, 132.5, 143.5, 165.5, 197.5, 241, 290, 348, 415, 500, 645),
    (0, 0.4, 0.8, 0.9, 0.95, 1, 0.95, 0.9, 0.85, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0),
)
_WEIGHT_42 = Curve(
    (0, 15, 41, 49, 53, 64, 71, 88, 94, 106, 115, 137, 180, 238, 290, 348, 415, 500, 645),
    (0, 0.4, 0.8, 0.9, 0.965, 0.99, 1, 0.95, 0.9, 0.85, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0),
)
# fmt: on

LOWER_SLOPE_DB_PER_BARK = 27
FLUCTUATION_HIGH_PASS_HZ = 1.36308  # 2nd-order Butterworth
FLUCTUATION_LOW_PASS_HZ = 13.43494  # 4th-order Butterworth


def roughness_modulation_weight(centre_bark: float, modulation_hz: Floats) -> Floats:
    """Daniel and Weber's H, with the mean and the 5 Hz bin removed."""
    curves = (_WEIGHT_2, _WEIGHT_5, _WEIGHT_16, _WEIGHT_21, _WEIGHT_42)
    curve = curves[int(np.searchsorted([2.5, 8, 10.5, 21], centre_bark, side="right"))]
    return np.where(modulation_hz > 5, curve(modulation_hz), 0.0)
