"""The microphone grader's training: real recordings and synthetic sound, with simulated faults."""

import logging
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import joblib
import numpy as np
from numpy.random import Generator

from dinwatch.core.features import cepstra, fault_cues
from dinwatch.core.grader import GRADE, LOW_GRADE, without_padding
from dinwatch.core.synthesis import primitives as make
from dinwatch.core.synthesis import sounds
from dinwatch.core.units import SAMPLE_RATE_HZ, Floats
from dinwatch_convert.dataset.corpus import Recording
from dinwatch_convert.dataset.mixing import random_source
from dinwatch_convert.parallel import parallel_map
from dinwatch_convert.quality.faults import FAULTS, with_fault
from dinwatch_convert.training.examples import Examples, joined

log = logging.getLogger(__name__)

_LENGTH = cepstra.EXCERPT_S * SAMPLE_RATE_HZ
_VALIDATION_ONE_IN = 10
_BATCH, _EPOCHS = 64, 5  # with more epochs it learns single recordings, and false alarms rise
_CLEAN_WEIGHT = 25  # most microphones are sound, so where the two are alike the answer must be clean


def train_on_faults(
    recordings: Sequence[Recording],
    out: Path,
    name: str,
    scenes: int,
    epochs: int | None,
    seed: int,
    jobs: int,
) -> None:
    """Each scene gives two clean examples and four faulty ones."""
    sides = {side: [r for r in recordings if r.for_validation == side] for side in (False, True)}
    counts = {False: scenes, True: 1 + scenes // _VALIDATION_ONE_IN}
    training, validation = (
        joined(
            parallel_map(
                _examples, [([seed, side, n], sides[side]) for n in range(count)], jobs, "simulating faults"
            )
        )
        for side, count in counts.items()
    )
    from dinwatch_convert.quality.lstm import GRADES, PRESETS, GradeNetwork

    def rates(network: GradeNetwork) -> dict[str, float]:
        is_low = network.probabilities(validation) @ GRADES < LOW_GRADE
        return {
            "share of severe faults missed on validation scenes": float(
                1 - is_low[validation.goals[GRADE] == 1].mean()
            ),
            "share of false alarms on validation scenes": float(is_low[validation.goals[GRADE] == 5].mean()),
        }

    def validate(network: GradeNetwork, epoch: int, loss: float) -> float:
        log.info(
            "epoch %d: loss %.3f; severe faults missed %.3f, false alarms %.3f",
            epoch,
            loss,
            *rates(network).values(),
        )
        return np.nan

    small = PRESETS["small"]
    preset = replace(small, recipe=replace(small.recipe, epochs=epochs or _EPOCHS, batch=_BATCH))
    checkpoints = out.with_name(f"{out.stem}-checkpoints")
    network = GradeNetwork(
        preset, training, seed, validate, checkpoints / joblib.hash((recordings, scenes, epochs, seed))
    )
    data = [
        f"{training.size} excerpts of synthetic sound and {len(sides[False])} recordings; "
        "the faults are simulated"
    ]
    data += sorted({recording.credit for recording in sides[False] if recording.credit})
    network.write(out, name, fault_cues.NAME, validation, data, rates(network))
    shutil.rmtree(checkpoints)


def _examples(seed: list[int], recordings: Sequence[Recording]) -> Examples:
    rng = np.random.default_rng(seed)
    sound = _scene(rng, recordings)
    floors = [_floor(rng, len(sound)) for _ in range(2)]
    heard: list[Floats] = [sound + floors[0], _coloured(rng, sound) + floors[1]]
    grades = [5, 5, 1, *rng.integers(1, 5, 3).tolist()]
    for grade in grades[2:]:
        heard.append(with_fault(rng, sound, floors[rng.integers(2)], rng.choice(list(FAULTS)), grade))
    cues = np.array([fault_cues.features(each)["cues"] for each in heard])
    return Examples(
        {"cues": cues}, {GRADE: np.array(grades), "weight": np.where(np.equal(grades, 5), _CLEAN_WEIGHT, 1)}
    )


def _scene(rng: Generator, recordings: Sequence[Recording]) -> Floats:
    """One source, sometimes over a quieter one, and sometimes cut short."""
    length = _LENGTH if rng.random() < 0.8 else int(rng.integers(SAMPLE_RATE_HZ, _LENGTH))
    sound = np.zeros(length)
    for below_db in [0, rng.uniform(0, 35)][: rng.choice([1, 2], p=[0.7, 0.3])]:
        sound += make.gain(-below_db) * make.unit_rms(_source(rng, recordings, length))
    return _coloured(rng, sound) if rng.random() < 0.4 else make.unit_rms(sound)


def _source(rng: Generator, recordings: Sequence[Recording], length: int) -> Floats:
    """Wind, distant sound and sound that comes and goes are most like faults, so they get an extra share."""
    if (draw := rng.random()) < 0.06:
        return sounds.wind(rng, length)
    source = np.resize(
        without_padding(random_source(rng, recordings, recorded_share=0.8, spread=1.4)[0][0]), length
    )
    if draw < 0.14:
        points_hz = np.geomspace(20, 24_000, 50)
        lost_db = (points_hz / 1000) ** 1.4 * make.log_uniform(rng, 0.3, 5)  # in the air, over 60 m to 1 km
        return make.equalised(sounds.reverberated(rng, source), points_hz, -np.minimum(lost_db, 120))
    if draw < 0.26:
        on_s, off_s, ramp_s = (make.log_uniform(rng, *span) for span in ((0.02, 1), (0.1, 2), (0.05, 0.5)))
        return np.asarray(source * (make.bursts(rng, length, on_s, off_s, ramp_s, 0.4) ** 4 + 1e-4))
    return source


def _coloured(rng: Generator, sound: Floats) -> Floats:
    """As another place and another sound microphone would give it."""
    octaves = np.linspace(-6, 5, 12)
    response_db = rng.normal(0, rng.uniform(1, 4), 12) + rng.normal(0, 1.5) * octaves
    return make.unit_rms(make.equalised(sound, 1000 * 2**octaves, response_db))


def _floor(rng: Generator, length: int) -> Floats:
    """A sound microphone's own noise, which recordings have often lost to coding."""
    if rng.random() < 0.3:
        return np.zeros(length)
    noise = make.noise(rng, length, [20, 1000, 24_000], [rng.uniform(0, 20), 0, rng.uniform(-8, 2)])
    return make.gain(rng.uniform(-75, -20)) * noise
