"""An annoyance model, as the pipeline uses it."""

from pathlib import Path

from dinwatch.core.errors import UserError
from dinwatch.core.features import FEATURE_SETS
from dinwatch.core.hearing.core_loudness import SoundField
from dinwatch.core.model_file import MODELS, ModelFile
from dinwatch.core.reading import PREDICTED_FIELDS
from dinwatch.core.units import Floats

SHIPPED_MODEL = MODELS / "default.tflite"


class Model:
    """Scores windows. Not for use by two threads at once."""

    def __init__(self, path: Path | None = None, sound_field: SoundField = "free") -> None:
        self._file = ModelFile(path or SHIPPED_MODEL)
        self.description, self.runtime = self._file.description, self._file.runtime
        self._features = FEATURE_SETS[self.description.features].heard_in(sound_field)
        self.version, self.level_range_db = self.description.version, self.description.level_range_db
        self.shortest_s, self.outputs = self._features.shortest_s, frozenset(self.description.outputs)
        self.sound_field = sound_field
        if unknown := self.outputs - {*PREDICTED_FIELDS, "relative_annoyance"}:
            raise UserError(f"{path} gives {min(unknown)!r}, which no reading has; use an annoyance model")
        is_physical = "psychoacoustic_annoyance" in self.outputs
        if sound_field == "diffuse" and is_physical and not self._features.compute_diffuse:
            raise UserError(
                f"{path} has learnt psychoacoustic annoyance in a free field only; use another model"
            )

    def score(self, pressure_pa: Floats) -> dict[str, float]:
        """(channel, sample) in pascals. One channel stands for both."""
        outputs = self._file.run([self._features.compute(channel) for channel in pressure_pa])
        return {name: value.item() for name, value in outputs.items()}
