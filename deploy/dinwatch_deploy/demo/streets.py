"""The demo's synthetic streets. Their places are made up, in the sea where the equator meets the meridian."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from dinwatch.core.synthesis import primitives, scenes
from dinwatch.core.units import SAMPLE_RATE_HZ, WINDOW_SAMPLES, pa_per_unit

FULL_SCALE_DB = 130.0


class Street(NamedTuple):
    north_east_m: tuple[float, float]
    gain_db: float
    windows: tuple[str, ...]  # what passes in each


STREETS = {
    "synthetic-ring-road": Street(
        (320, 540), 7, ("lorry car", "car car", "lorry", "motorcycle car", "lorry lorry", "car car")
    ),
    "synthetic-high-street": Street((40, 0), 0, ("car", "car horn", "motorcycle", "car car", "lorry", "car")),
    "synthetic-hospital-lane": Street((-260, 380), -3, ("car", "", "siren", "car", "", "siren")),
    "synthetic-park-side": Street((210, -480), -8, ("", "car", "", "", "car", "")),
}


def write_street(path: Path, street: Street) -> None:
    rng = np.random.default_rng(len(street.windows[0]))
    with soundfile.SoundFile(path, "w", SAMPLE_RATE_HZ, 2, "PCM_24") as file:
        for traffic in street.windows:
            pressure_pa = scenes.street(rng, WINDOW_SAMPLES, traffic.split()) * primitives.gain(
                street.gain_db
            )
            file.write(pressure_pa.T / pa_per_unit(FULL_SCALE_DB))
