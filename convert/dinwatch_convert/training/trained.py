"""A training run and its folder: training.json, checkpoints and, when it has finished, network.keras."""

import logging
from pathlib import Path

import msgspec

from dinwatch.core.errors import UserError
from dinwatch.core.features import auditory
from dinwatch.core.files import replacing
from dinwatch_convert.dataset.store import Clip, finished_clips, read_contents
from dinwatch_convert.training.examples import load_examples
from dinwatch_convert.training.rating_scale import RatingScale, fit_scale, read_ratings

log = logging.getLogger(__name__)

NETWORK_FILE = "network.keras"
_RECORD_FILE = "training.json"


class Plan(msgspec.Struct):
    """A run can be resumed only while these stay the same."""

    dataset: str
    clips: int
    features: str
    epochs: int
    seed: int


class Record(msgspec.Struct):
    format: int
    plan: Plan
    scale: RatingScale | None
    training_data: list[str]


def read_record(folder: Path) -> Record:
    try:
        return msgspec.json.decode((folder / _RECORD_FILE).read_bytes(), type=Record)
    except (OSError, msgspec.DecodeError) as error:
        raise UserError(f"{folder} is not a folder made by `dinwatch train` ({error})") from error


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
    plan = Plan(str(dataset.resolve()), len(training), auditory.NAME, epochs, seed)
    if (out / _RECORD_FILE).exists() and read_record(out).plan != plan:
        raise UserError(f"{out} holds a run with other clips, epochs or seed; choose a new --out folder")
    data = [
        f"{len(training)} clips mixed from synthetic sound and {len(sources)} recordings, "
        "labelled by exact psychoacoustics"
    ]
    if ratings:
        data.append(f"0-10 scale: {ratings_credit or ratings.name}")
    data += sorted({source.credit for source in sources if source.credit})
    record = Record(1, plan, fit_scale(read_ratings(ratings)) if ratings else None, data)
    out.mkdir(parents=True, exist_ok=True)
    with replacing(out / _RECORD_FILE) as file:
        file.write(msgspec.json.format(msgspec.json.encode(record)))

    examples = load_examples(training, jobs), load_examples(validation, jobs)
    from dinwatch_convert.training.fitting import fit

    fit(*examples, epochs, seed, out / "checkpoints").save(out / NETWORK_FILE)
    log.info("trained; next: dinwatch convert %s --out model.tflite", out)
