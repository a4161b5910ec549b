"""Make the missing clips of a data set."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dinwatch.core.errors import UserError
from dinwatch_convert.dataset.corpus import Recording
from dinwatch_convert.dataset.labels import label
from dinwatch_convert.dataset.mixing import random_clip
from dinwatch_convert.dataset.store import Clip, Contents, create_or_resume
from dinwatch_convert.parallel import parallel_map

log = logging.getLogger(__name__)

_TRIES = 20


def build(recordings: Sequence[Recording], folder: Path, clip_count: int, seed: int, jobs: int) -> int:
    """Returns how many clips were made. Each depends only on the seed, its number and the recordings."""
    create_or_resume(folder, Contents.of(seed, recordings))
    sides = {side: [r for r in recordings if r.for_validation == side] for side in (False, True)}
    if not sides[False]:
        sides = {False: sides[True], True: []}
    missing = [clip for number in range(clip_count) if not (clip := Clip(folder, number)).exists()]
    work = [(clip, sides[clip.for_validation], seed) for clip in missing]
    return sum(1 for _ in parallel_map(_make, work, jobs, "labelling clips"))


def _make(clip: Clip, recordings: Sequence[Recording], seed: int) -> None:
    rng = np.random.default_rng([seed, clip.number])
    for tries_left in reversed(range(_TRIES)):
        try:
            pressure_pa, sources = random_clip(rng, recordings)
        except UserError as error:
            if not tries_left:
                raise
            log.warning("drew again after %s", error)
        else:
            clip.save(pressure_pa, label(pressure_pa), sources)
            return
