"""How well predictions agree with ratings: the one set of measures for every model."""

from collections.abc import Mapping

import numpy as np
import scipy.stats

from dinwatch.core.markdown import Table
from dinwatch.core.units import Floats

CONSTANT = "constant"


def agreement(predicted: Floats, rated: Floats, is_constant: bool = False) -> dict[str, float | None]:
    """A constant that differs between folds has a correlation, which says only which fold was left out."""
    errors, varies = np.abs(predicted - rated), not is_constant and np.ptp(predicted) and np.ptp(rated)
    return {
        "mae": float(errors.mean()),
        "rmse": float(np.sqrt(np.mean(errors**2))),
        "largest_error": float(errors.max()),
        "pearson": float(np.corrcoef(predicted, rated)[0, 1]) if varies else None,
        "spearman": float(scipy.stats.spearmanr(predicted, rated)[0]) if varies else None,
    }


def by_predictor(predictions: Mapping[str, Floats], rated: Floats) -> Table:
    """As the road-noise paper's Table 6."""
    return [
        {"predictor": name} | agreement(predicted, rated, name == CONSTANT)
        for name, predicted in predictions.items()
    ]


def by_interval(predictions: Mapping[str, Floats], rated: Floats) -> Table:
    """The mean absolute error within each unit of the scale, as its Table 5."""
    units = np.floor(rated).astype(int)
    return [
        {"rating": f"[{unit}, {unit + 1})", "clips": int(np.sum(units == unit))}
        | {name: float(np.abs(values - rated)[units == unit].mean()) for name, values in predictions.items()}
        for unit in np.unique(units)
    ]
