"""Writes recordings of a synthetic propeller cabin of 17 x 5 seats, and their seats.csv, into a folder.

Each propeller's tones enter beside row 5 and weaken with distance. In step, the two have one speed and a
phase that partly cancels; out of step they beat twice a second. A full-scale sine is 130 dB.
"""

import sys
from pathlib import Path

import numpy as np
import soundfile

from dinwatch.core.synthesis import primitives as make
from dinwatch.core.units import SAMPLE_RATE_HZ, Floats, pa_per_unit, rms_pa

LENGTH = 4 * SAMPLE_RATE_HZ
BLADE_HZ, SOUND_M_PER_S = 100, 343
ORDERS = np.arange(1, 7)
CONDITIONS = {"in step": 0.0, "out of step": 2.0}  # how far the right propeller's tone lies above the left's


def heard_pa(rng: np.random.Generator, along_m: float, across_m: float, beat_hz: float) -> Floats:
    sound = make.at_level(make.noise(rng, LENGTH, [20, 200, 900, 4000, 24_000], [-3, 0, -10, -32, -65]), 66)
    for side_m, blade_hz, phase in ((-1.3, BLADE_HZ, 0), (1.3, BLADE_HZ + beat_hz, 2.6)):
        distance_m = np.hypot(along_m, across_m - side_m)
        phases = ORDERS * (phase - 2 * np.pi * BLADE_HZ * distance_m / SOUND_M_PER_S)
        tones = make.harmonics(np.full(LENGTH, float(blade_hz)), 0.45**ORDERS, phases)
        sound = sound + tones * rms_pa(93) / np.sqrt(distance_m)
    return sound


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    rng, lines = np.random.default_rng(0), ["condition,row,seat,file"]
    for condition, beat_hz in CONDITIONS.items():
        for row in range(1, 18):
            for number, seat in enumerate("ABCDE"):
                name = f"{condition.replace(' ', '-')}-{row}{seat}.flac"
                sound = heard_pa(rng, 0.6 * (row - 5), 0.4 * (number - 2), beat_hz)
                soundfile.write(folder / name, sound / pa_per_unit(130), SAMPLE_RATE_HZ, "PCM_24")
                lines.append(f"{condition},{row},{seat},{name}")
    (folder / "seats.csv").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
