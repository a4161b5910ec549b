"""Means over short runs of frames."""

import numpy as np

from dinwatch.core.units import Floats


def pooled(values: Floats, run: int) -> Floats:
    """Along the last axis. A matrix product, since numpy's own mean is slow over a short axis."""
    means = values.reshape(-1, run) @ np.full(run, 1 / run, np.float32)
    return means.reshape(*values.shape[:-1], -1)
