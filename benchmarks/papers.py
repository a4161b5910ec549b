"""Trains every architecture, adapts it to a simulated jury, and prints one table of them all.

`python -m benchmarks.papers [NAME...]`, after `make model`. It resumes, and takes about three CPU-hours
on a processor with bfloat16. With names, it only trains those.
"""

import json
import random
import subprocess
import sys
from pathlib import Path

from benchmarks.figure import street_pa
from benchmarks.jury import write_test
from benchmarks.timing import medians_ms, usage
from dinwatch.core.markdown import markdown
from dinwatch.core.model import SHIPPED_MODEL, Model
from dinwatch_convert.dataset.corpus import find_recordings
from tests.rig import sound
from tests.rig.common import DINWATCH, SHARED

_OUT = Path("build/papers")
_RATED, _UNRATED = 240, 160
_DEEP = ["--bfloat16", "--tested-folds", 1]
# What `train` and `adapt` are given: far less than the papers' own schedules
_SCALE = {
    "dual-branch": (["--clips", 1400, "--epochs", 6, "--bfloat16"], [*_DEEP, "--epochs", 8]),
    **{name: ([], []) for name in ("pca-linear", "pca-lasso", "pca-ridge", "pca-network")},
    **{name: (["--clips", 1400], []) for name in ("shallow", "regression", "regression-interaction")},
    "spectrogram-cnn": (
        ["--clips", 1400, "--epochs", 3, "--bfloat16"],
        [*_DEEP, "--epochs", 6, "--pseudo-labels"],
    ),
    "lstm": (["--epochs", 36], ["--tested-folds", 1, "--epochs", 40, "--pseudo-labels"]),
}


def _run(*arguments: object) -> str:
    return subprocess.run(
        [*DINWATCH, *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def _jury(side: str) -> tuple[Path, Path]:
    """The jury that models learn from hears train/ and synthetic streets; the other hears only evaluate/."""
    folder = _OUT / f"jury-{side}"
    if not (folder / "simulated.csv").exists():
        recordings = [r for r in find_recordings(SHARED / "recordings" / side) if r.duration_s >= 2]
        random.Random(0).shuffle(recordings)
        if side == "train":
            write_test(folder, recordings[:300], 1, _RATED + _UNRATED, _RATED)
        else:
            write_test(folder, recordings, 2, len(recordings))
    return folder / "clips", folder / "simulated.csv"


def _models(name: str) -> tuple[Path, Path]:
    """For psychoacoustic annoyance, and for the rating."""
    run, pretrained, adapted = _OUT / name, _OUT / f"{name}.tflite", _OUT / f"{name}-adapted.tflite"
    training, adapting = _SCALE.get(name, ([], []))
    if name == "auditory":
        pretrained = SHIPPED_MODEL
    else:
        adapting = [*adapting, "--base", run]
    if not pretrained.exists():
        _run("train", "build/dataset", "--architecture", name, "--out", run, *training)
        _run("convert", run, "--out", pretrained, "--name", name, "--max-error-percent", 3)
    if not adapted.exists():
        _run(
            "adapt",
            *_jury("train"),
            "--out",
            adapted,
            "--name",
            name,
            "--ratings-credit",
            "simulated",
            *adapting,
        )
    return pretrained, adapted


def _evaluated(key: str, *arguments: object) -> dict:
    if not (kept := _OUT / f"{key}.json").exists():
        kept.write_text(_run("evaluate", *arguments, "--format", "json"))
    return json.loads(kept.read_text())


def _row(name: str, pretrained: Path, adapted: Path) -> dict:
    recordings = SHARED / "recordings/evaluate"
    exact = _evaluated(
        f"exact-{Model(pretrained).version}",
        *(recordings, "--model", pretrained, "--levels-db", "55,75", "--cache", "build/exact"),
    )
    clips, ratings = _jury("evaluate")
    jury = _evaluated(f"jury-{Model(adapted).version}", clips, "--jury", ratings, "--model", adapted)
    analyze = [*DINWATCH, "analyze", sound.write(_OUT / "street.wav", street_pa()), "--full-scale-db", 120]
    constant, judged = next(iter(jury.values()))
    return {
        "model": name,
        "PA: MAE": exact["by field"][0]["mae"],
        "of a constant": exact["by field"][0]["mae_of_best_constant"],
        "rating: MAE": judged["mae"],
        "of a constant ": constant["mae"],
        "Pearson": judged["pearson"],
        "Spearman": judged["spearman"],
        "peak MB": round(usage([*analyze, "--model", adapted]).peak_megabytes),
        "file kB": adapted.stat().st_size // 1000,
    }


def main(names: list[str]) -> None:
    files = {name: _models(name) for name in names or ["auditory", *_SCALE]}
    if names:
        return
    files = {"auditory, as shipped": (SHIPPED_MODEL, SHIPPED_MODEL)} | files
    table, window_pa = [_row(name, *pair) for name, pair in files.items()], street_pa()
    models = {name: Model(adapted) for name, (_, adapted) in files.items()}
    ms = medians_ms(
        {name: lambda model=model: model.score(window_pa) for name, model in models.items()}, 5, 3
    )
    print(markdown({"on evaluate/": [row | {"CPU ms": ms[row["model"]]} for row in table]}))


if __name__ == "__main__":
    main(sys.argv[1:])
