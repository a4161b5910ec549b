"""Adapting to a simulated jury of 24 careful and 4 careless listeners, on 200 clips"""

import csv
import json
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.figure import Figure
from dinwatch.core.clip_file import ClipNote, write_clip
from dinwatch.core.synthesis import primitives, scenes
from dinwatch.core.units import WINDOW_SAMPLES, pa_per_unit
from dinwatch.core.windows import file_windows
from dinwatch_convert.dataset.corpus import Recording, find_recordings
from dinwatch_convert.listening.simulated_jury import simulated_ratings, true_rating
from dinwatch_convert.psychoacoustics.scorer import ExactScorer
from tests.rig.common import SHARED, dinwatch

_CLIPS = 200
_FULL_SCALE_DB = 130


def write_test(
    folder: Path, recordings: Sequence[Recording], seed: int, count: int, rated: int | None = None
) -> None:
    """Each recording's first window, then synthetic streets, at 50 to 80 dB(A), and the jury's ratings.

    With `rated`, the jury hears only that many, drawn at random.
    """
    rng, truth = np.random.default_rng([2**41, seed]), {}
    (folder / "clips").mkdir(parents=True, exist_ok=True)
    for number in range(count):
        if number < len(recordings):
            recording = recordings[number]
            sound, kinds, source = (
                next(file_windows(recording.path)).samples,
                [recording.category],
                recording.group,
            )
        else:
            kinds, source = scenes.random_traffic(rng), f"street {number}"
            sound = scenes.street(rng, WINDOW_SAMPLES, kinds)
        pressure_pa = primitives.at_level(sound - sound.mean(axis=1, keepdims=True), rng.uniform(50, 80))
        note = ClipNote(full_scale_db=[_FULL_SCALE_DB], source=source)
        write_clip(folder / "clips" / f"{number}.wav", pressure_pa / pa_per_unit(_FULL_SCALE_DB), note)
        truth[f"{number}.wav"] = true_rating(
            ExactScorer().score(pressure_pa)["psychoacoustic_annoyance"], kinds
        )
    if rated:
        truth = {name: truth[name] for name in rng.choice(list(truth), rated, replace=False)}
    with (folder / "simulated.csv").open("w") as file:
        csv.writer(file).writerows([("listener", "clip", "rating"), *simulated_ratings(truth, 24, 4, seed)])


def measure(folder: Path) -> Iterator[Figure]:
    write_test(
        folder, find_recordings(Path(os.environ.get("RECORDINGS", SHARED / "recordings/evaluate"))), 0, _CLIPS
    )
    screened = json.loads(dinwatch("ratings", folder / "simulated.csv", "--format", "json").stdout)
    for kind, limits in (("careless", {"at_least": 4}), ("careful", {"at_most": 0})):
        dropped = sum(kind in row["listener"] and not row["kept"] for row in screened["listeners"])
        yield Figure(f"Simulated {kind} listeners dropped", dropped, **limits)
    began_s = time.monotonic()
    adapt = ("adapt", folder / "clips", folder / "simulated.csv", "--ratings-credit", "a simulated jury")
    report = json.loads(dinwatch(*adapt, "--out", folder / "adapted.tflite", "--format", "json").stdout)
    yield Figure(f"`adapt` on {os.cpu_count()} cores, s", time.monotonic() - began_s, at_most=300)
    for row in report["comparison"]:
        correlations = (
            f" (Pearson {row['pearson']:.2f}, Spearman {row['spearman']:.2f})" if row["pearson"] else ""
        )
        yield Figure(f"MAE, {row['predictor']}{correlations}", row["mae"])
    mae = {row["predictor"]: row["mae"] for row in report["comparison"]}
    cut_percent = 100 * (1 - mae[report["chosen"]] / mae["direct training"])
    yield Figure(f"Cut in MAE by {report['chosen']} against direct training, %", cut_percent, at_least=30)
