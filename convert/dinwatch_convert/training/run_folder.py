"""A training run's folder: training.json, checkpoints and, when it has finished, the weights."""

from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from dinwatch.core.errors import UserError
from dinwatch.core.features import FEATURE_SETS
from dinwatch.core.files import replacing
from dinwatch.core.units import Floats
from dinwatch_convert.training.rating_scale import RatingScale

AUDITORY = "auditory"  # the architecture of the shipped model
SHIPPED = Path(__file__).parent / "shipped"
NETWORK_FILE, TIMBRE_FILE = "network.keras", "timbre.keras"

_RECORD_FILE, _WEIGHTS_FILE = "training.json", "weights.npz"


class Plan(msgspec.Struct):
    """A run can be resumed only while these stay the same."""

    dataset: str  # relative to the run's folder
    clips: int
    features: str
    epochs: int
    seed: int
    architecture: str = AUDITORY


class Record(msgspec.Struct):
    format: Literal[1]
    plan: Plan
    scale: RatingScale | None
    kinds: list[str]  # of source, in the order of the timbre network's outputs
    training_data: list[str]


def read_record(folder: Path) -> Record:
    try:
        record = msgspec.json.decode((folder / _RECORD_FILE).read_bytes(), type=Record)
    except (OSError, msgspec.DecodeError) as error:
        raise UserError(f"{folder} is not a folder made by `dinwatch train` ({error})") from error
    if record.plan.features not in FEATURE_SETS:
        raise UserError(f"{folder} was trained on the features {record.plan.features!r}; train it again")
    return record


def start_or_resume(folder: Path, record: Record) -> None:
    if (folder / _RECORD_FILE).exists() and read_record(folder).plan != record.plan:
        raise UserError(
            f"{folder} holds a run with another architecture, clips, epochs or seed; "
            "choose a new --out folder"
        )
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(folder / _RECORD_FILE) as file:
        file.write(msgspec.json.format(msgspec.json.encode(record)))


def load_networks(folder: Path) -> tuple[Any, Any]:
    """Of an auditory run: its network and its timbre network."""
    import keras

    timbre = keras.saving.load_model(_finished(folder / TIMBRE_FILE))
    return keras.saving.load_model(folder / NETWORK_FILE), timbre


def save_weights(folder: Path, weights: list[Floats]) -> None:
    with replacing(folder / _WEIGHTS_FILE) as file:
        np.savez(file, *weights)


def load_weights(folder: Path) -> list[Floats]:
    """Of a run with one of the papers' architectures."""
    with np.load(_finished(folder / _WEIGHTS_FILE)) as stored:
        return list(stored.values())


def _finished(path: Path) -> Path:
    if not path.exists():
        raise UserError(f"the run in {path.parent} has not finished; repeat `dinwatch train` to resume it")
    return path
