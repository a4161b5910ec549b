"""Means over short runs of frames."""

from functools import cache

import numpy as np

from dinwatch.core.units import Floats


def pooled(values: Floats, run: int) -> Floats:
    """Along the last axis. A matrix product, since numpy's own mean is slow over a short axis."""
    means = values.reshape(-1, run) @ _weights(run)
    return means.reshape(*values.shape[:-1], -1)


@cache
def _weights(run: int) -> Floats:
    return np.full(run, 1 / run, np.float32)
