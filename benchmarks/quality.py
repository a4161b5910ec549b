"""The quality tools: speed, alignment, mappings and graders"""

import json
import statistics
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
import soxr

from benchmarks.figure import Figure, street_pa
from benchmarks.timing import medians_ms, usage
from dinwatch.core.audio_file import AudioFile
from dinwatch.core.grader import Grader
from dinwatch.core.model import Model
from dinwatch.core.pipeline import Pipeline
from dinwatch.core.units import SAMPLE_RATE_HZ
from dinwatch.core.windows import Window
from dinwatch_convert.dataset.corpus import find_recordings
from dinwatch_convert.quality.delays import find_delays
from dinwatch_convert.quality.peaq.variables import peaq
from tests.rig.common import DINWATCH, SHARED, dinwatch

_MUSHRA = SHARED / "quality/mushra"
_DELAY, _SNR_DB = 12_345, 10


def _tables(*arguments: object) -> list[list[dict]]:
    return list(
        json.loads(dinwatch("quality", *arguments, "--format", "json", timeout_s=3600).stdout).values()
    )


def _speed(folder: Path) -> Iterator[Figure]:
    pairs = SHARED / "quality/peaq/pairs"
    pair = [
        np.tile(soundfile.read(pairs / f"jazz_{n}.flac", dtype="float32")[0].T, 10)
        for n in ("ref", "mp3_128")
    ]
    ms = medians_ms({"peaq": lambda: peaq(*pair)}, 5)["peaq"]
    yield Figure("PEAQ on 60 s of stereo, CPU-seconds a second", ms / 60_000, at_most=0.0065)
    for name, signal in zip("ab", pair, strict=True):
        soundfile.write(folder / f"{name}.wav", signal.T, SAMPLE_RATE_HZ)
    for title, options in (("without", ["--no-align"]), ("with", [])):
        command = [*DINWATCH, "quality", "compare", folder / "a.wav", folder / "b.wav", *options]
        yield Figure(
            f"The command {title} alignment, start-up included",
            statistics.median(usage(command).cpu_s for _ in range(5)) / 60,
        )
    grader, pipeline, window = Grader(), Pipeline(Model(), [120]), Window(street_pa() / 28, 8)
    ms = medians_ms(
        {"grade": lambda: grader.grades(window.samples), "window": lambda: pipeline.measure(window)}, 10, 3
    )
    yield Figure(
        f"Grading, {ms['grade']:.1f} ms every 8th window: % of the pipeline's time",
        100 * ms["grade"] / 8 / ms["window"],
        at_most=10,
    )


def _alignment() -> Iterator[Figure]:
    rng, errors = np.random.default_rng(0), {0: [], 100: []}
    for recording in find_recordings(SHARED / "recordings/evaluate"):
        with AudioFile(recording.path) as audio:
            sound = soxr.resample(audio.read(30 * audio.rate_hz)[:, 0], audio.rate_hz, SAMPLE_RATE_HZ)
        for ppm, worst in errors.items():
            test = np.pad(soxr.resample(sound, 1e6, 1e6 + ppm, "VHQ"), (_DELAY, 0))
            test += rng.standard_normal(len(test), dtype=np.float32) * sound.std() * 10 ** (-_SNR_DB / 20)
            found = find_delays(sound, test)
            worst.append(np.abs(found.samples - _DELAY - 1e-6 * ppm * found.at_samples).max())
    for (ppm, worst), limit in zip(errors.items(), (1, 2), strict=True):
        title = f"With {ppm} ppm of drift and noise {_SNR_DB} dB down, {len(worst)} recordings"
        yield Figure(f"{title}: median of the largest error, samples", np.median(worst), at_most=limit)
        yield Figure(f"The same: % of recordings within {limit}", 100 * np.mean(np.less_equal(worst, limit)))


def _listeners(folder: Path) -> Iterator[Figure]:
    for title, table in (("GstPEAQ's variables", "peaq_movs.csv"), ("our variables", "ratings.csv")):
        for row in _tables("fit", _MUSHRA / table, "--out", folder / "mapping.json")[0]:
            limit = {"at_most": 15} if row["predictor"] in ("kernel", "evolved") else {}
            yield Figure(
                f"RMSE on {title}: {row['predictor']} (Pearson {row['pearson'] or 0:.2f})",
                row["rmse"],
                **limit,
            )
    train = (
        "train",
        _MUSHRA / "ratings.csv",
        "--scale",
        0,
        100,
        "--active-only",
        "--out",
        folder / "grader.tflite",
    )
    for row in _tables(*train)[0]:
        figures = f"accuracy {row['accuracy']:.2f}, Pearson {row['pearson'] or 0:.2f}"
        yield Figure(f"RMSE without a reference: {row['predictor']} ({figures})", row["rmse"])


def _faults(folder: Path) -> Iterator[Figure]:
    (clean, mild, severe), by_fault, by_category = _tables("evaluate", SHARED / "recordings/evaluate")
    yield Figure(f"False alarms in {clean['excerpts']} excerpts, %", clean["low_percent"], at_most=1)
    yield Figure("Severe faults caught, %", severe["low_percent"], at_least=90)
    yield Figure("Mild faults with a low grade, %", mild["low_percent"])
    yield from (Figure(f"Severe {row['fault']} caught, %", row["low_percent"]) for row in by_fault)
    for row in by_category:
        if row["low_percent"] or row["category"] in ("wind", "thunder"):
            yield Figure(
                f"False alarms in {row['excerpts']} excerpts of {row['category']}, %", row["low_percent"]
            )
    # evaluate/ has no rain, so this takes the recordings of train/ that the grader was only validated on.
    for number, recording in enumerate(find_recordings(SHARED / "recordings/train")):
        if recording.for_validation and recording.category in ("rain", "wind"):
            (folder / "weather").mkdir(exist_ok=True)
            (folder / "weather" / f"{number}{recording.path.suffix}").symlink_to(recording.path)
    clean = _tables("evaluate", folder / "weather")[0][0]
    yield Figure(
        f"False alarms in {clean['excerpts']} validation excerpts of rain and wind, %",
        clean["low_percent"],
        at_most=1,
    )


def measure(folder: Path) -> Iterator[Figure]:
    yield from _speed(folder)
    yield from _alignment()
    yield from _faults(folder)
    yield from _listeners(folder)
