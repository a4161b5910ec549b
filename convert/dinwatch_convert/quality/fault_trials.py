"""How often a grader catches simulated faults, and how often it accuses sound recordings."""

import functools
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dinwatch.core.errors import UserError
from dinwatch.core.features.cepstra import EXCERPT_S, SHORTEST_S
from dinwatch.core.grader import LOW_GRADE, Grader, without_padding
from dinwatch.core.markdown import Table
from dinwatch.core.synthesis import primitives as make
from dinwatch.core.units import SAMPLE_RATE_HZ
from dinwatch.core.windows import file_windows
from dinwatch_convert.dataset.corpus import Recording
from dinwatch_convert.parallel import parallel_map
from dinwatch_convert.quality.faults import FAULTS, with_fault

_CLEAN = "none"
_SCENE_DB, _FLOOR_DB = (50, 80), 30  # dB(A); the floor is a usual MEMS microphone's
_grader = functools.cache(Grader)


def run_fault_trials(
    recordings: Sequence[Recording], model: Path | None, seed: int, jobs: int
) -> dict[str, Table]:
    """Every excerpt is graded once as it is, and once with each fault at grade 1 and at grade 3."""
    work = [(recording, model, seed) for recording in recordings]
    trials = [trial for some in parallel_map(_trials, work, jobs, "grading") for trial in some]
    if not trials:
        raise UserError(f"no recording holds {SHORTEST_S:g} s of sound")
    categories, faults, given, grades = map(np.array, zip(*trials, strict=True))

    def row(title: str, name: str, chosen: np.ndarray) -> dict[str, object]:
        low = grades[chosen] < LOW_GRADE
        return {
            title: name,
            "excerpts": len(low),
            "low_percent": 100 * float(low.mean()),
            "mean_grade": float(np.nanmean(grades[chosen])),
        }

    return {
        "overall": [
            row("sound", name, given == grade)
            for name, grade in (("clean", 5), ("mild faults", 3), ("severe faults", 1))
        ],
        "severe faults": [row("fault", fault, (faults == fault) & (given == 1)) for fault in FAULTS],
        "clean sound": [
            row("category", name, (categories == name) & (given == 5))
            for name in sorted(set(categories.tolist()))
        ],
    }


def _trials(recording: Recording, model: Path | None, seed: int) -> list[tuple[str, str, int, float]]:
    rng, trials = np.random.default_rng([seed, zlib.crc32(recording.name.encode(errors="replace"))]), []
    for window in file_windows(recording.path, [1], EXCERPT_S):
        if len(sound := without_padding(window.samples[0])) < SHORTEST_S * SAMPLE_RATE_HZ:
            continue
        sound = make.at_level(sound - sound.mean(), rng.uniform(*_SCENE_DB))
        floor = (
            make.at_level(make.noise(rng, len(sound), [20, 1000, 24_000], [10, 0, -3]), _FLOOR_DB)
            / sound.std()
        )
        sound = make.unit_rms(sound)
        for fault, grade in [(_CLEAN, 5), *((fault, grade) for fault in FAULTS for grade in (1, 3))]:
            heard = sound + floor if fault == _CLEAN else with_fault(rng, sound, floor, fault, grade)
            # A fault that leaves too little sound to grade counts as missed.
            trials.append((recording.category, fault, grade, _grader(model).grades(heard[None])[0] or np.nan))
    return trials
