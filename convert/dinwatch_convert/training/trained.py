"""A training run's folder: training.json, checkpoints and, when it has finished, the two networks."""

import logging
import os
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from dinwatch.core.errors import UserError
from dinwatch.core.features import auditory
from dinwatch.core.files import replacing
from dinwatch_convert.dataset.store import Clip, finished_clips, read_contents
from dinwatch_convert.training.examples import load_examples
from dinwatch_convert.training.rating_scale import RatingScale, fit_scale, read_ratings

log = logging.getLogger(__name__)

SHIPPED = Path(__file__).parent / "shipped"

_RECORD_FILE, _NETWORK_FILE, _TIMBRE_FILE = "training.json", "network.keras", "timbre.keras"
_TIMBRE_EPOCHS = 16  # at most; after that it learns single recordings


class Plan(msgspec.Struct):
    """A run can be resumed only while these stay the same."""

    dataset: str  # relative to the run's folder
    clips: int
    features: str
    epochs: int
    seed: int


class Record(msgspec.Struct):
    format: int
    plan: Plan
    scale: RatingScale | None
    kinds: list[str]  # of source, in the order of the timbre network's outputs
    training_data: list[str]


class Trained(NamedTuple):
    record: Record
    network: Any
    timbre: Any


def _read_record(folder: Path) -> Record:
    try:
        return msgspec.json.decode((folder / _RECORD_FILE).read_bytes(), type=Record)
    except (OSError, msgspec.DecodeError) as error:
        raise UserError(f"{folder} is not a folder made by `dinwatch train` ({error})") from error


def load_trained(folder: Path) -> Trained:
    import keras

    record = _read_record(folder)
    if not (folder / _TIMBRE_FILE).exists():
        raise UserError(f"the run in {folder} has not finished; repeat `dinwatch train` to resume it")
    if record.plan.features != auditory.NAME:
        raise UserError(f"{folder} was trained on the features {record.plan.features!r}; train it again")
    return Trained(
        record, *(keras.saving.load_model(folder / name) for name in (_NETWORK_FILE, _TIMBRE_FILE))
    )


def split_clips(dataset: Path) -> tuple[list[Clip], list[Clip]]:
    """For training and for validation."""
    read_contents(dataset)
    clips = finished_clips(dataset)
    sides = [c for c in clips if not c.for_validation], [c for c in clips if c.for_validation]
    if not all(sides):
        raise UserError(f"{dataset} has too few clips; run `dinwatch dataset` again to finish it")
    return sides


def train(
    dataset: Path,
    out: Path,
    ratings: Path | None,
    ratings_credit: str | None,
    epochs: int,
    seed: int,
    jobs: int,
) -> None:
    training, validation = split_clips(dataset)
    sources = read_contents(dataset).sources
    plan = Plan(os.path.relpath(dataset, out), len(training), auditory.NAME, epochs, seed)
    if (out / _RECORD_FILE).exists() and _read_record(out).plan != plan:
        raise UserError(f"{out} holds a run with other clips, epochs or seed; choose a new --out folder")
    data = [
        f"{len(training)} clips of synthetic sound and {len(sources)} recordings, with exact psychoacoustics"
    ]
    if ratings:
        data.append(f"0-10 scale: {ratings_credit or ratings.name}")
    data += sorted({source.credit for source in sources if source.credit})
    kinds = sorted({kind for clip in training for shares in clip.sources() for kind in shares})
    record = Record(1, plan, fit_scale(read_ratings(ratings)) if ratings else None, kinds, data)
    out.mkdir(parents=True, exist_ok=True)
    with replacing(out / _RECORD_FILE) as file:
        file.write(msgspec.json.format(msgspec.json.encode(record)))

    examples = load_examples(training, kinds, jobs), load_examples(validation, kinds, jobs)
    from dinwatch_convert.training.pretraining import train_network, train_timbre

    train_network(*examples, epochs, seed, out / "checkpoints").save(out / _NETWORK_FILE)
    train_timbre(*examples, min(epochs, _TIMBRE_EPOCHS), seed, out / "timbre-checkpoints").save(
        out / _TIMBRE_FILE
    )
    log.info("trained; next: dinwatch convert %s --out model.tflite", out)
