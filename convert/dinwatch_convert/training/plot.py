"""Predicted against exact, as a picture."""

from collections.abc import Sequence
from pathlib import Path

from dinwatch_convert.training.accuracy import FIELDS, Trial, columns


def plot(trials: Sequence[Trial], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(15, 3.3), layout="constrained")
    levels_db = [trial.level_db for trial in trials]
    for name, axes in zip(FIELDS, figure.subplots(1, len(FIELDS)), strict=True):
        predicted, exact = columns(trials, name)
        points = axes.scatter(exact, predicted, c=levels_db, s=5, alpha=0.7, linewidths=0)
        axes.plot(*[[exact.min(), exact.max()]] * 2, color="black", linewidth=0.5)
        scale = "log" if name in FIELDS[:2] else "linear"
        axes.set(title=name, xlabel="exact", ylabel="predicted", xscale=scale, yscale=scale)
    figure.colorbar(points, ax=figure.axes, label="LAeq, dB")
    figure.savefig(path, dpi=100)
