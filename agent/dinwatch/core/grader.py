"""Grades of a microphone's sound without a reference: 5 is clean, and 1 is ruined."""

from pathlib import Path

from dinwatch.core.errors import UserError
from dinwatch.core.features import FEATURE_SETS
from dinwatch.core.model_file import MODELS, ModelFile
from dinwatch.core.units import SAMPLE_RATE_HZ, Floats

GRADE = "grade"
LOW_GRADE = 2.5


class Grader:
    """By default the shipped one, which has learnt simulated faults."""

    def __init__(self, path: Path | None = None) -> None:
        self._file = ModelFile(path or MODELS / "microphone.tflite")
        if set(self._file.description.outputs) != {GRADE}:
            raise UserError(f"{path} gives no grade; make a grader with `dinwatch quality train`")
        self.version, self._features = (
            self._file.description.version,
            FEATURE_SETS[self._file.description.features],
        )

    def grades(self, samples: Floats) -> list[float | None]:
        """Of the first seconds of each of one or two channels; None for one with too little sound."""
        sounds = [without_padding(channel) for channel in samples]
        heard = [len(sound) >= self._features.shortest_s * SAMPLE_RATE_HZ for sound in sounds]
        if not any(heard):
            return [None] * len(sounds)
        features = [
            self._features.compute(sound) for sound, is_heard in zip(sounds, heard, strict=True) if is_heard
        ]
        grades = self._file.run(features)[GRADE].tolist()
        return [grade if is_heard else None for grade, is_heard in zip(grades, heard, strict=False)]


def without_padding(channel: Floats) -> Floats:
    """Editors pad recordings with digital silence, which says nothing of the microphone."""
    changes = channel[1:] != channel[:-1]
    return channel[changes.argmax() : len(channel) - changes[::-1].argmax()] if changes.any() else channel[:0]
