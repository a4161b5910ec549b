"""Writes a folder of difficult sounds for `dinwatch evaluate`: RECORDINGS OUT.

Synthetic ones come from seeds that no data set uses. The others are the given recordings, made harder.
"""

import sys
from pathlib import Path

import numpy as np
import soundfile

from dinwatch.core.synthesis import primitives as make
from dinwatch.core.synthesis import scenes, sounds
from dinwatch.core.units import SAMPLE_RATE_HZ, WINDOW_SAMPLES, Floats
from dinwatch.core.windows import file_windows
from dinwatch_convert.dataset.corpus import find_recordings

_EACH = 8


def main(recordings: Path, out: Path) -> None:
    rng, paths = np.random.default_rng([2**40, 0]), [r.path for r in find_recordings(recordings)]

    def recorded() -> Floats:
        return make.unit_rms(next(file_windows(paths[rng.integers(len(paths))])).samples[0])

    def unequal() -> Floats:
        left = recorded()
        return np.stack([left, make.equalised(left, [100, 8000], rng.uniform(-20, -6, 2))])

    def with_hiss() -> Floats:
        sound = recorded()
        return sound + make.gain(rng.uniform(-40, -15)) * rng.standard_normal((2, len(sound)))

    makers = {
        **{
            f"synthetic {kind}": lambda kind=kind: scenes.street(rng, WINDOW_SAMPLES, [kind])
            for kind in scenes.TRAFFIC
        },
        **{
            f"synthetic {source.__name__.replace('_', ' ')}": lambda source=source: source(
                rng, WINDOW_SAMPLES
            )
            for source in (
                scenes.propeller_cabin,
                sounds.impulses,
                sounds.rain,
                sounds.wind,
                sounds.pure_tone,
            )
        },
        "recorded, unequal channels": unequal,
        "recorded, full-band hiss added": with_hiss,
    }
    for category, maker in makers.items():
        (out / category).mkdir(parents=True, exist_ok=True)
        for index in range(_EACH):
            sound = maker()
            soundfile.write(
                out / category / f"{index}.wav", sound.T / np.abs(sound).max() / 2, SAMPLE_RATE_HZ, "PCM_24"
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
