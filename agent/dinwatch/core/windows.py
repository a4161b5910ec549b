"""A stream of samples, at any rate, cut into gapless windows at 48 kHz."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from dinwatch.core.audio_file import AudioFile
from dinwatch.core.errors import UserError
from dinwatch.core.reading import Flag
from dinwatch.core.units import SAMPLE_RATE_HZ, WINDOW_S, WINDOW_SAMPLES, Floats

SHORTEST_S = 0.25  # a remainder shorter than this is not measured
_CLIPPED = 0.999


@dataclass
class Window:
    samples: Floats  # (channel, sample), full scale at 1
    offset_s: float  # from the start of its stream; 0 where the sound does not follow on from the last window
    clipped_channels: set[int] = field(default_factory=set)
    flags: set[Flag] = field(default_factory=set)

    @property
    def duration_s(self) -> float:
        return float(self.samples.shape[1] / SAMPLE_RATE_HZ)


class Windower:
    """`inputs` count from 1. Samples that are not `bounded` may pass full scale without being clipped."""

    def __init__(
        self, rate_hz: int, inputs: Sequence[int], *, bounded: bool, window_samples: int = WINDOW_SAMPLES
    ) -> None:
        self._rate_hz, self._bounded, self._window_samples = rate_hz, bounded, window_samples
        self._columns = [number - 1 for number in inputs]
        self._resampler = None
        if rate_hz != SAMPLE_RATE_HZ:
            import soxr

            self._resampler = soxr.ResampleStream(rate_hz, SAMPLE_RATE_HZ, len(inputs))
        self._frames_in = self._windows_out = self._filled = 0
        self._samples = self._empty()
        self._clipped: dict[int, set[int]] = {}

    def push(self, block: Floats) -> Iterator[Window]:
        """Takes (frame, input), and yields the windows that this completes."""
        if self._columns != list(range(block.shape[1])):
            block = block[:, self._columns]
        self._note_clipping(block)
        self._frames_in += len(block)
        yield from self._fill(self._resampler.resample_chunk(block) if self._resampler else block)

    def finish(self) -> Iterator[Window]:
        if self._resampler:
            nothing = np.empty((0, len(self._columns)), np.float32)
            yield from self._fill(self._resampler.resample_chunk(nothing, last=True))
        if self._filled >= SHORTEST_S * SAMPLE_RATE_HZ:
            yield self._take()

    def _empty(self) -> Floats:
        return np.empty((len(self._columns), self._window_samples), np.float32)

    def _note_clipping(self, block: Floats) -> None:
        """Before resampling, which rounds off flat tops."""
        if not len(block) or max(block.max(), -block.min()) < _CLIPPED:
            return
        magnitude = np.abs(block)
        frames, channels = np.nonzero(
            (magnitude >= _CLIPPED) & (self._bounded | (magnitude.max(axis=0) <= 1))
        )
        windows = (self._frames_in + frames) * SAMPLE_RATE_HZ // (self._rate_hz * self._window_samples)
        for pair in np.unique(2 * windows + channels).tolist():
            self._clipped.setdefault(pair // 2, set()).add(pair % 2)

    def _fill(self, block: Floats) -> Iterator[Window]:
        while len(block):
            part, block = np.split(block, [self._window_samples - self._filled])
            for row, column in zip(self._samples, part.T, strict=True):
                row[self._filled : self._filled + len(part)] = column
            self._filled += len(part)
            if self._filled == self._window_samples:
                yield self._take()

    def _take(self) -> Window:
        window = Window(
            self._samples[:, : self._filled],
            self._windows_out * self._window_samples / SAMPLE_RATE_HZ,
            self._clipped.pop(self._windows_out, set()),
            {"short_window"} if self._filled < self._window_samples else set(),
        )
        self._samples, self._filled = self._empty(), 0
        self._windows_out += 1
        return window


def chosen_inputs(audio: AudioFile, wanted: Sequence[int] | None) -> list[int]:
    count = audio.channel_count
    if wanted is None and count > 2:
        raise UserError(
            f"{audio.path} has {count} channels; choose one or two with --channels or audio.channels"
        )
    if wanted and max(wanted) > count:
        raise UserError(f"{audio.path} has no channel {max(wanted)}; it has {count}")
    return list(wanted or range(1, count + 1))


def file_windows(
    path: Path, inputs: Sequence[int] | None = None, window_s: float = WINDOW_S
) -> Iterator[Window]:
    with AudioFile(path) as audio:
        windower = Windower(
            audio.rate_hz,
            chosen_inputs(audio, inputs),
            bounded=audio.is_bounded,
            window_samples=round(window_s * SAMPLE_RATE_HZ),
        )
        frames = 0
        for block in audio.blocks():
            frames += len(block)
            yield from windower.push(block)
        if frames < SHORTEST_S * audio.rate_hz:
            raise UserError(
                f"{path} holds {frames / audio.rate_hz:.3f} s of sound; at least {SHORTEST_S} s is needed"
            )
        yield from windower.finish()
