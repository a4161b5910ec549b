"""Pictures of errors and of learning."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from dinwatch.core.units import Floats
from dinwatch_convert.training.accuracy import Trial, columns, fields


def plot(trials: Sequence[Trial], path: Path) -> None:
    from matplotlib.figure import Figure

    names = fields(trials)
    figure = Figure(figsize=(1 + 2.8 * len(names), 3.3), layout="constrained")
    levels_db = [trial.level_db for trial in trials]
    for name, axes in zip(names, figure.subplots(1, len(names), squeeze=False)[0], strict=True):
        predicted, exact = columns(trials, name)
        points = axes.scatter(exact, predicted, c=levels_db, s=5, alpha=0.7, linewidths=0)
        axes.plot(*[[exact.min(), exact.max()]] * 2, color="black", linewidth=0.5)
        scale = "log" if name in names[:2] else "linear"
        axes.set(title=name, xlabel="exact", ylabel="predicted", xscale=scale, yscale=scale)
    figure.colorbar(points, ax=figure.axes, label="LAeq, dB")
    figure.savefig(path, dpi=100)


def plot_curves(curves: Mapping[str, Floats], path: Path) -> None:
    """Each curve is (epoch, 2): the error in training and in validation, which may be missing."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for name, curve in curves.items():
        epochs = np.arange(1, len(curve) + 1)
        (line,) = axes.plot(epochs, curve[:, 0], ".--", label=f"{name}, training")
        if np.isfinite(curve[:, 1]).any():
            axes.plot(epochs, curve[:, 1], ".-", color=line.get_color(), label=f"{name}, validation")
    axes.set(xlabel="epoch", ylabel="error", ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend()
    figure.savefig(path, dpi=100)
