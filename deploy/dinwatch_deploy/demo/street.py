"""The demo's sound."""

from pathlib import Path

import numpy as np
import soundfile

from dinwatch.core.synthesis.scenes import street
from dinwatch.core.units import SAMPLE_RATE_HZ, WINDOW_SAMPLES, pa_per_unit

FULL_SCALE_DB = 125.0
SCRIPT: tuple[list[str], ...] = (
    [],
    ["car"],
    ["car", "car", "car"],
    ["lorry"],
    ["motorcycle"],
    ["car", "horn"],
    ["siren"],
    ["car"],
)


def write_street(path: Path) -> None:
    rng = np.random.default_rng(1)
    with soundfile.SoundFile(path, "w", SAMPLE_RATE_HZ, 2, "PCM_24") as file:
        for traffic in SCRIPT:
            file.write(street(rng, WINDOW_SAMPLES, traffic).T / pa_per_unit(FULL_SCALE_DB))
