"""Evaluation results as Markdown tables and as a plot."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dinwatch_convert.training.accuracy import FIELDS, Table, Trial, columns


def markdown(tables: dict[str, Table]) -> str:
    parts = []
    for title, table in tables.items():
        lines = [list(table[0]), *([_cell(value) for value in row.values()] for row in table)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        rows = ("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
        parts.append(f"## {title.capitalize()}\n\n" + "\n".join(rows))
    return "\n\n".join(parts)


def _cell(value: Any) -> str:
    return (
        "-"
        if value is None
        else f"{round(value, 3):.3g}"
        if isinstance(value, float) and value < 1000
        else str(value)
    )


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
