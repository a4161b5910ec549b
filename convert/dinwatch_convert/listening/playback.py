"""The sounds that listeners hear."""

import hashlib
import io
from collections.abc import Sequence

import numpy as np
import soundfile

from dinwatch.core.errors import UserError
from dinwatch.core.levels import LevelMeter
from dinwatch.core.synthesis import primitives
from dinwatch.core.units import SAMPLE_RATE_HZ, Floats, level_db
from dinwatch_convert.listening.clips import Calibrated
from dinwatch_convert.listening.protocol import PAUSE_S, Design, Protocol, Stimulus

REFERENCE_DB = 60  # LAeq of the level-setting noise: about that of conversation at 1 m

_FADE_S = 0.02
_PEAK = 0.89  # 1 dB of room, for a browser that resamples
_LOUDEST_DB = 100  # LAeq


def _reference_pa() -> Floats:
    noise = primitives.noise(
        np.random.default_rng(0), 4 * SAMPLE_RATE_HZ, [20, 200, 500, 8000], [-40, 0, 0, -30]
    )
    return primitives.at_level(np.stack([noise, noise]), REFERENCE_DB)


def design_for(
    protocol: Protocol, clips: Sequence[Calibrated], anchor: Calibrated | None, questions: list[str]
) -> Design:
    stimuli, peak_pa = {}, float(np.abs(_reference_pa()).max())
    for clip in clips:
        pressure_pa = clip.pressure_pa()
        laeq_db = float(
            level_db(np.mean([LevelMeter()(channel).a_weighted_pa2.mean() for channel in pressure_pa]))
        )
        if laeq_db > _LOUDEST_DB:
            raise UserError(
                f"{clip.path} is at {laeq_db:.0f} dB(A), too loud to play to people; check its calibration"
            )
        fingerprint = hashlib.sha256(
            clip.path.read_bytes() + str(list(map(float, clip.full_scale_db))).encode()
        ).hexdigest()[:16]
        stimuli[clip.name] = Stimulus(
            clip.name, pressure_pa.shape[1] / SAMPLE_RATE_HZ, round(laeq_db, 1), fingerprint
        )
        peak_pa = max(peak_pa, float(np.abs(pressure_pa).max()))
    fixed = stimuli.pop(anchor.name) if anchor else None
    if len(stimuli) < 2:
        raise UserError("a listening test needs at least two clips to rate")
    return Design(protocol, list(stimuli.values()), fixed, questions, float(f"{peak_pa / _PEAK:.4g}"))


class Playback:
    """WAV files, all at the design's one gain."""

    def __init__(self, design: Design, clips: Sequence[Calibrated]) -> None:
        self._design, self._clips = design, {clip.name: clip for clip in clips}

    def reference(self) -> bytes:
        return self._wav(_reference_pa())

    def trial(self, stimulus: Stimulus) -> bytes:
        parts = [self._faded(stimulus)]
        if self._design.anchor:
            parts[:0] = self._faded(self._design.anchor), np.zeros((2, round(PAUSE_S * SAMPLE_RATE_HZ)))
        return self._wav(np.concatenate(parts, axis=1))

    def _faded(self, stimulus: Stimulus) -> Floats:
        pressure_pa = self._clips[stimulus.name].pressure_pa()
        ramp = np.sin(np.linspace(0, np.pi / 2, round(_FADE_S * SAMPLE_RATE_HZ))) ** 2
        pressure_pa[:, : len(ramp)] *= ramp
        pressure_pa[:, -len(ramp) :] *= ramp[::-1]
        return pressure_pa

    def _wav(self, pressure_pa: Floats) -> bytes:
        file = io.BytesIO()
        soundfile.write(
            file, pressure_pa.T / self._design.pa_per_unit, SAMPLE_RATE_HZ, "PCM_24", format="WAV"
        )
        return file.getvalue()
