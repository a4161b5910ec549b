"""The daemon's part in a calibration: it reports the tones it hears, and keeps them out of the averages."""

import time

import msgspec

from dinwatch.capture.source import Captured
from dinwatch.core.calibrator import Tone, find_tone

_AFTER_S = 30  # time to take the calibrator off


class Heard(msgspec.Struct):
    """The latest window, by channel."""

    start_monotonic_s: float
    inputs: list[int]
    tones: list[Tone]

    @classmethod
    def of(cls, captured: Captured) -> "Heard":
        window = captured.window
        tones = [find_tone(samples, c in window.clipped_channels) for c, samples in enumerate(window.samples)]
        return cls(captured.start_monotonic_s, captured.inputs, [] if "gap" in window.flags else tones)


class Listening:
    def __init__(self) -> None:
        self._until_s = float("-inf")
        self._heard = Heard(0, [], [])

    def ask(self) -> Heard:
        if time.monotonic() > self._until_s:
            self._heard = Heard(0, [], [])
        self._until_s = time.monotonic() + _AFTER_S
        return self._heard

    def observe(self, captured: Captured) -> None:
        if captured.start_monotonic_s < self._until_s:
            captured.window.flags.add("calibrator")
            self._heard = Heard.of(captured)
