"""From PEAQ's variables to the scores of a user's own listeners."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from dinwatch.core.errors import UserError
from dinwatch.core.files import replacing
from dinwatch_convert.quality.evolved_network import EvolvedNetwork
from dinwatch_convert.quality.kernel_regression import KernelRegression
from dinwatch_convert.quality.peaq.grade import VARIABLES

_LARGEST_BYTES = 10_000_000


class ScoreMapping(msgspec.Struct):
    format: Literal[1]
    model: KernelRegression | EvolvedNetwork
    ranges: dict[str, tuple[float, float]]  # of the variables that it was fitted on
    score_range: tuple[float, float]
    rmse: float  # in cross-validation

    def applied(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """The row of a comparison with its score, and a flag if it is unlike the items that were scored."""
        score = np.clip(
            self.model.predict(np.array([[row[name] for name in self.model.inputs]])), *self.score_range
        )
        is_inside = all(low <= row[name] <= high for name, (low, high) in self.ranges.items())
        return {**row, "score": score.item(), "flags": row["flags"] + ([] if is_inside else ["out_of_range"])}

    def write(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(msgspec.json.format(msgspec.json.encode(self)))


def read_mapping(path: Path) -> ScoreMapping:
    try:
        with path.open("rb") as file:
            mapping = msgspec.json.decode(file.read(_LARGEST_BYTES), type=ScoreMapping)
        mapping.applied(dict.fromkeys(VARIABLES, 0.0) | {"flags": []})
    except (OSError, msgspec.DecodeError, KeyError, ValueError) as error:
        raise UserError(f"{path} is not a mapping made by `dinwatch quality fit` ({error})") from error
    return mapping
