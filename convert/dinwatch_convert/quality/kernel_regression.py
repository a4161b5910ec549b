"""Nadaraya-Watson regression with a product of Epanechnikov kernels, and a bandwidth for each input."""

import msgspec
import numpy as np

from dinwatch.core.units import Floats

# In standard deviations. The first drops its input, and the others are tried from wide to narrow.
_BANDWIDTHS = np.array([np.inf, *np.geomspace(8, 0.5, 13)])
# The mean of all scores counts as this much of a neighbour, so that a point with none has an answer.
_PRIOR_WEIGHT = 0.3
_WORTHWHILE = 0.02  # the cut in squared error that an input must bring
_ROUNDS = 5


class KernelRegression(msgspec.Struct, tag="kernel"):
    inputs: list[str]
    bandwidths: list[float]  # in each input's own unit
    points: list[list[float]]
    scores: list[float]

    def predict(self, inputs: Floats) -> Floats:
        """The columns are those of `self.inputs`."""
        weights = np.ones((len(inputs), len(self.scores)))
        for column, known, bandwidth in zip(
            inputs.T, np.transpose(self.points), self.bandwidths, strict=True
        ):
            weights *= _kernel(column, known, bandwidth)
        return _weighted(weights, np.array(self.scores))


def fit_kernel(
    names: list[str], inputs: Floats, scores: Floats, groups: np.ndarray, _seed: int
) -> KernelRegression:
    """Step by step, it makes that change of one bandwidth which best predicts each group from the others."""
    spreads, others = inputs.std(axis=0) + 1e-12, groups[:, None] != groups
    if not others.any():
        others = ~np.eye(len(groups), dtype=bool)
    widths, best = np.full(len(names), np.inf), np.inf
    for _ in range(_ROUNDS * len(names)):
        kernels = {
            n: _kernel(inputs[:, n], inputs[:, n], widths[n] * spreads[n])
            for n in np.flatnonzero(widths < np.inf)
        }
        costs = np.empty((len(names), len(_BANDWIDTHS)))
        for n, column in enumerate(inputs.T):
            rest = [kernel for other, kernel in kernels.items() if other != n]
            weights = np.prod([others, *rest], axis=0)
            for step, width in enumerate(_BANDWIDTHS):
                error = np.mean(
                    (_weighted(weights * _kernel(column, column, width * spreads[n]), scores) - scores) ** 2
                )
                costs[n, step] = error * (1 + _WORTHWHILE) ** (len(rest) + bool(step))
        changed, chosen = np.unravel_index(costs.argmin(), costs.shape)
        if costs.min() >= best * (1 - 1e-9):
            break
        best, widths[changed] = costs.min(), _BANDWIDTHS[chosen]
    kept = np.flatnonzero(widths < np.inf)
    return KernelRegression(
        [names[n] for n in kept], (widths * spreads)[kept].tolist(), inputs[:, kept].tolist(), scores.tolist()
    )


def _kernel(values: Floats, known: Floats, bandwidth: float) -> Floats:
    """Without its factor of 3/4, which cancels."""
    return np.asarray(np.maximum(1 - ((values[:, None] - known) / bandwidth) ** 2, 0))


def _weighted(weights: Floats, scores: Floats) -> Floats:
    return np.asarray(
        (weights @ scores + _PRIOR_WEIGHT * scores.mean()) / (weights.sum(axis=1) + _PRIOR_WEIGHT)
    )
