import numpy as np
import soundfile

from dinwatch.core.pipeline import Pipeline
from dinwatch.core.units import level_db, pa_per_unit, rms_pa
from dinwatch.core.windows import Windower

RATE = 48_000
FULL_SCALE_DB = 120.0
PA_PER_UNIT = float(pa_per_unit(FULL_SCALE_DB))


def at_db(signal, db):
    return signal * rms_pa(db) / np.sqrt(np.mean(signal**2))


def tone(hz, db, seconds, rate=RATE, modulation_hz=0):
    t = np.arange(round(seconds * rate)) / rate
    return at_db((1 + np.cos(2 * np.pi * modulation_hz * t)) * np.sin(2 * np.pi * hz * t), db)


def noise(db, seconds, channels=2, seed=0, rate=RATE):
    return at_db(np.random.default_rng(seed).standard_normal((channels, round(seconds * rate))), db)


def leq_db(pressure_pa):
    return float(level_db(np.mean(np.square(pressure_pa))))


def write(path, pressure_pa, rate=RATE, **options):
    soundfile.write(path, np.atleast_2d(pressure_pa).T / PA_PER_UNIT, rate, **options)
    return path


class LevelsOnly:
    version, shortest_s, level_range_db = "none", 0, (30, 100)
    outputs, sound_field = frozenset({"annoyance"}), "free"

    def score(self, pressure_pa):
        return {"annoyance": 5.0}


def measure(pressure_pa, scorer=None, **settings):
    """The measurements of a sound, through the node's windows and pipeline."""
    samples = (np.atleast_2d(pressure_pa).T / PA_PER_UNIT).astype(np.float32)
    windower = Windower(RATE, range(1, samples.shape[1] + 1), bounded=True)
    pipeline = Pipeline(scorer or LevelsOnly(), [FULL_SCALE_DB], **settings)
    return [pipeline.measure(window).measurement for window in (*windower.push(samples), *windower.finish())]
