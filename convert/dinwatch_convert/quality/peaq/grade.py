"""From the 11 model output variables to the objective difference grade."""

from collections.abc import Mapping

import numpy as np

# ITU-R BS.1387's network for the basic version, as public implementations give it.
# For each variable: the values that scale to 0 and to 1, and its weights into the three hidden units.
_INPUTS = {
    "BandwidthRefB": (393.916656, 921.0, -0.502657, 0.436333, 1.219602),
    "BandwidthTestB": (361.965332, 881.131226, 4.307481, 3.246017, 1.123743),
    "TotalNMRB": (-24.045116, 16.21203, 4.984241, -2.211189, -0.192096),
    "WinModDiff1B": (1.110661, 107.137772, 0.051056, -1.762424, 4.331315),
    "ADBB": (-0.206623, 2.886017, 2.32158, 1.789971, -0.75456),
    "EHSB": (0.074318, 13.933351, -5.303901, -3.452257, -10.814982),
    "AvgModDiff1B": (1.113683, 63.257874, 2.730991, -6.111805, 1.519223),
    "AvgModDiff2B": (0.950345, 1145.018555, 0.62495, -1.331523, -5.955151),
    "RmsNoiseLoudB": (0.029985, 14.81974, 3.102889, 0.87126, -5.922878),
    "MFPDB": (0.000101, 1.0, -1.051468, -0.939882, -0.142913),
    "RelDistFramesB": (0.0, 1.0, -1.804679, -0.50361, -0.620456),
}
_HIDDEN_BIAS = (-2.518254, 0.654841, -2.207228)
_OUTPUT_WEIGHTS, _OUTPUT_BIAS = (-3.817048, 4.107138, 4.629582), -0.307594
_LOWEST_GRADE, _HIGHEST_GRADE = -3.98, 0.22

VARIABLES = tuple(_INPUTS)


def difference_grade(variables: Mapping[str, float]) -> float:
    """0 is an imperceptible difference, and -4 a very annoying one."""
    table = np.array(list(_INPUTS.values()))
    scaled = ([variables[name] for name in VARIABLES] - table[:, 0]) / (table[:, 1] - table[:, 0])
    hidden = 1 / (1 + np.exp(-(scaled @ table[:, 2:] + _HIDDEN_BIAS)))
    distortion_index = hidden @ _OUTPUT_WEIGHTS + _OUTPUT_BIAS
    return float(_LOWEST_GRADE + (_HIGHEST_GRADE - _LOWEST_GRADE) / (1 + np.exp(-distortion_index)))
