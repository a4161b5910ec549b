"""A report as one HTML page that needs no other file."""

import base64
import io
from datetime import date
from itertools import groupby
from pathlib import Path

import jinja2
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from dinwatch.core.markdown import Table
from dinwatch_deploy.report.tables import Report

_PLOTTED = 50  # nodes; a plot takes a tenth of a second
_LINES = {
    "lden_db": {"label": "Lden", "color": "#1d2733", "marker": "o"},
    "lden_without_exclusions_db": {
        "label": "Lden, nothing left out",
        "color": "#d55e00",
        "marker": "x",
        "linestyle": "",
    },
    "lday_db": {"label": "Lday", "color": "#e69f00", "marker": ".", "linewidth": 1},
    "lnight_db": {"label": "Lnight", "color": "#0072b2", "marker": ".", "linewidth": 1},
}


def page(report: Report, notes: list[str]) -> str:
    places = [
        (place, list(rows))
        for place, rows in groupby(report.tables["days"], lambda row: (row["node"], row["site"]))
    ]
    template = jinja2.Template(
        Path(__file__).with_name("report.html").read_text(encoding="utf-8"), autoescape=True
    )
    return str(
        template.render(
            tables=report.tables,
            notes=notes
            + [f"Only the first {_PLOTTED} nodes have a plot; choose others with --node."]
            * (len(places) > _PLOTTED),
            places=[
                (*place, days, _plot(days, report.change) if index < _PLOTTED else None)
                for index, (place, days) in enumerate(places)
            ],
        )
    )


def _plot(days: Table, change: date | None) -> str:
    figure = Figure(figsize=(9, 2.8), layout="constrained")
    axes, dates = figure.subplots(), [date.fromisoformat(day["date"]) for day in days]
    for column, style in _LINES.items():
        if column in days[0]:
            axes.plot(dates, [float("nan") if day[column] is None else day[column] for day in days], **style)  # type: ignore[arg-type]
    if change:
        axes.axvline(change, color="grey", linestyle="--", label="the change")  # type: ignore[arg-type]
    axes.xaxis.set_major_formatter(ConciseDateFormatter(AutoDateLocator()))  # type: ignore[no-untyped-call]
    axes.set(ylabel="dB")
    axes.grid(color="#e6eaef")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(file := io.BytesIO(), format="svg")
    return f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"
