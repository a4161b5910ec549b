"""The cabin from above, front at the top: a panel for each condition, all on one scale."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from dinwatch.core.errors import UserError
from dinwatch_convert.cabin.seats import Seat, in_order

_CELL_INCHES = (0.6, 0.4)


def draw(seats: Sequence[Seat], values: Sequence[float | None], quantity: str, out: Path) -> None:
    rows, across = in_order({seat.row for seat in seats}), in_order({seat.seat for seat in seats})
    grids = {seat.condition: np.full((len(rows), len(across)), np.nan) for seat in seats}
    for seat, value in zip(seats, values, strict=True):
        grids[seat.condition][rows.index(seat.row), across.index(seat.seat)] = value
    if not (known := [value for value in values if value is not None]):
        raise UserError("no seat has a value, so no map was drawn")
    low, high = min(known), max(known)
    size = (1.5 + len(grids) * (0.4 + _CELL_INCHES[0] * len(across)), 1.5 + _CELL_INCHES[1] * len(rows))
    with rc_context({"text.parse_math": False}):  # a dollar sign in a user's text is a dollar sign
        figure = Figure(figsize=size, layout="constrained")
        panels = figure.subplots(1, len(grids), sharey=True, squeeze=False)[0]
        for axes, (condition, grid) in zip(panels, grids.items(), strict=True):
            image = axes.imshow(grid, vmin=low, vmax=high, aspect="auto")
            axes.set(title=condition, xlabel="seat")
            axes.set_xticks(range(len(across)), across)
            for row, seat_number in np.argwhere(np.isfinite(grid)):
                value = grid[row, seat_number]
                colour = "black" if value > (low + high) / 2 else "white"
                axes.text(
                    seat_number,
                    row,
                    f"{value:.3g}",
                    ha="center",
                    va="center",
                    color=colour,
                    size=8,
                    in_layout=False,
                )
        panels[0].set_yticks(range(len(rows)), rows)
        panels[0].set_ylabel("row")
        figure.colorbar(image, ax=panels, label=quantity)
        out.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(out, dpi=100)
