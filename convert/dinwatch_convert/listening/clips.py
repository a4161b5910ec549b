"""Calibrated recordings in a folder."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dinwatch.core.clip_file import calibration_of, read_note
from dinwatch.core.errors import UserError
from dinwatch.core.units import WINDOW_S, Floats, pa_per_unit
from dinwatch.core.windows import Window, file_windows
from dinwatch_convert.dataset.corpus import find_recordings

LONGEST_STIMULUS_S = 60
MORE_SOURCES = "add another recording, or let `dinwatch record` run for over ten minutes"


@dataclass(frozen=True)
class Calibrated:
    path: Path
    name: str
    source: str
    duration_s: float
    full_scale_db: Sequence[float]

    def windows(self, window_s: float = WINDOW_S) -> Iterator[Window]:
        return file_windows(self.path, window_s=window_s)

    def pressure_pa(self) -> Floats:
        """(2, sample), for a clip that is short enough to be a stimulus."""
        if self.duration_s > LONGEST_STIMULUS_S:
            raise UserError(
                f"{self.path} is over {LONGEST_STIMULUS_S} s long; cut it with `dinwatch stimuli`"
            )
        samples = next(self.windows(self.duration_s + 1)).samples
        scale = pa_per_unit(np.resize(self.full_scale_db, len(samples))).astype(np.float32)[:, None]
        return np.asarray(((samples - samples.mean(axis=1, keepdims=True)) * scale)[[0, -1]])


def find_clips(folder: Path, full_scale_db: Sequence[float] | None) -> list[Calibrated]:
    """`full_scale_db` is for the files that have no note of their own."""
    clips = []
    for recording in find_recordings(folder):
        note = read_note(recording.path)
        calibration = calibration_of(recording.path, note, full_scale_db)
        source = note.source if note else recording.group
        clips.append(Calibrated(recording.path, recording.name, source, recording.duration_s, calibration))
    return clips


def named(clips: Sequence[Calibrated], names: Sequence[str]) -> list[Calibrated]:
    """The clip for each name, which may leave out the folder or the suffix and be in any letter case."""
    exact = {clip.name: [clip] for clip in clips}
    loose: dict[str, list[Calibrated]] = {}
    for clip in clips:
        for key in {clip.name, clip.name.removesuffix(clip.path.suffix), clip.path.name, clip.path.stem}:
            loose.setdefault(key.casefold(), []).append(clip)
    found = []
    for name in names:
        # The apostrophe is what keeps a name such as -1.wav from being a formula in a spreadsheet.
        matches = exact.get(name) or loose.get(name.removeprefix("'").replace("\\", "/").casefold(), [])
        if len(matches) != 1:
            problem = (
                f"could be {matches[0].name} or {matches[1].name}" if matches else "is not among the clips"
            )
            raise UserError(f"{name!r} {problem}; use names such as {clips[0].name!r}")
        found += matches
    return found
