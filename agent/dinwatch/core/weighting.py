"""The A and C frequency weightings of IEC 61672-1."""

import numpy as np

from dinwatch.core.units import SAMPLE_RATE_HZ, Floats

_F1_HZ, _F2_HZ, _F3_HZ, _F4_HZ = 20.598997, 107.65265, 737.86223, 12194.217  # Annex E.4
_BLOCK = 24  # samples filtered by one row of a matrix product
_MEMORY_BLOCKS = 512  # 33 time constants of the slowest pole


def a_weighting(hz: Floats) -> Floats:
    """The design goal's magnitude (Annex E.3), 1 at 1 kHz."""

    def magnitude(f2: Floats) -> Floats:
        poles = (f2 + _F1_HZ**2) * (f2 + _F4_HZ**2) * np.sqrt((f2 + _F2_HZ**2) * (f2 + _F3_HZ**2))
        return np.asarray(f2**2 / poles)

    return magnitude(np.asarray(hz, dtype=float) ** 2) / magnitude(np.array(1e6))


def _high_pass(corner_hz: float) -> tuple[float, float]:
    """Zero and pole, by the bilinear transform."""
    warped = np.tan(np.pi * corner_hz / SAMPLE_RATE_HZ)
    return 1.0, float((1 - warped) / (1 + warped))


def _low_pass(corner_hz: float) -> tuple[float, float]:
    """Zero and pole that meet the analogue magnitude at 9 and 17 kHz; bilinear would be 6 dB low at 16."""
    hz = np.array([9_000, 17_000])
    goal, s = 1 / (1 + (hz / corner_hz) ** 2), np.sin(np.pi * hz / SAMPLE_RATE_HZ) ** 2
    # The squared magnitude is (1 + k_zero s) / (1 + k_pole s), where k = 4 root / (1 - root)².
    k = np.linalg.solve(np.column_stack([s, -goal * s]), goal - 1)
    zero, pole = (np.sqrt(1 + k) - 1) / (np.sqrt(1 + k) + 1)
    return float(zero), float(pole)


_SECTIONS = [_high_pass(_F1_HZ)] * 2 + [_low_pass(_F4_HZ)] * 2 + [_high_pass(_F2_HZ), _high_pass(_F3_HZ)]
_C_SECTION_COUNT = 4  # C is tapped after these; A goes on through the rest


def _block_matrices() -> tuple[Floats, Floats, Floats]:
    """How a row of [a block's samples, the state before it] gives its A output, C output and next state."""
    basis = np.eye(_BLOCK + len(_SECTIONS))
    signal, states, outputs = basis[:, :_BLOCK].copy(), basis[:, _BLOCK:].copy(), []
    delay_1_khz, gain_1_khz = np.exp(-2j * np.pi * 1000 / SAMPLE_RATE_HZ), 1.0
    for (zero, pole), state in zip(_SECTIONS, states.T, strict=True):
        for sample in signal.T:
            output = sample + state
            state[:] = pole * output - zero * sample
            sample[:] = output
        gain_1_khz *= abs((1 - zero * delay_1_khz) / (1 - pole * delay_1_khz))
        outputs.append((signal / gain_1_khz).astype(np.float32))
    return outputs[-1], outputs[_C_SECTION_COUNT - 1], states


_TO_A, _TO_C, _TO_STATE = _block_matrices()
_SAMPLES_TO_STATE = _TO_STATE[:_BLOCK].astype(np.float32)
_STATE_JUMPS = [
    (2**n, np.linalg.matrix_power(_TO_STATE[_BLOCK:], 2**n).round(20).T.astype(np.float32))
    for n in range(_MEMORY_BLOCKS.bit_length() - 1)
]


class WeightingFilter:
    """Recursive A and C filters for one channel, which carry their state from call to call.

    numpy has no recursive filter, so blocks of samples go through a matrix, and the states that link
    the blocks come from a prefix scan.
    """

    def __init__(self) -> None:
        self._state: Floats = np.zeros(len(_SECTIONS), np.float32)

    def __call__(self, samples: Floats) -> tuple[Floats, Floats]:
        """The A-weighted and C-weighted signals. The length must be a multiple of 24."""
        blocks = samples.reshape(-1, _BLOCK)
        states = np.empty((len(_SECTIONS), len(blocks) + 1), np.float32)
        states[:, 0] = self._state
        states[:, 1:] = (blocks @ _SAMPLES_TO_STATE).T
        for distance, jump in _STATE_JUMPS:
            states[:, distance:] += jump @ states[:, :-distance]
        self._state = np.where(np.abs(states[:, -1]) > 1e-20, states[:, -1], np.float32(0))
        rows = np.empty((len(blocks), len(_TO_A)), np.float32)
        rows[:, :_BLOCK], rows[:, _BLOCK:] = blocks, states[:, :-1].T
        return (rows @ _TO_A).ravel(), (rows @ _TO_C).ravel()
