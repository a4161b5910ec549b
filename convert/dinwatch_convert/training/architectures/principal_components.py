"""The road-noise paper's baselines (4.2.2), on principal components of each channel's mean spectrum."""

from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import numpy as np
from keras import layers
from sklearn.decomposition import PCA
from sklearn.linear_model import LassoCV, LinearRegression, RidgeCV

from dinwatch.core.features import spectrum
from dinwatch.core.units import Floats
from dinwatch_convert.training.architectures.architecture import Architecture, in_two_parts
from dinwatch_convert.training.architectures.dual_branch import LEAK, RECIPE

_COMPONENTS = 28
_HIDDEN_WIDTHS = (64, 32, 16, 8)  # not stated in the paper


def _build(hidden_widths: tuple[int, ...] = ()) -> keras.Sequential:
    amplitude = keras.Input((2, *spectrum.SHAPES["mean_amplitude"]))
    scores = layers.Flatten()(layers.Dense(_COMPONENTS, trainable=False)(amplitude))
    hidden = [layer for width in hidden_widths for layer in (layers.Dense(width), layers.LeakyReLU(LEAK))]
    return in_two_parts(amplitude, scores, [*hidden, layers.Dense(1)])


def _solve(regression: Callable[[], Any] | None, network: Any, amplitude: Floats, goals: Floats) -> None:
    trunk, decoder = network.layers
    channels = amplitude.reshape(-1, amplitude.shape[-1]).astype(float)
    basis = PCA(min(_COMPONENTS, len(channels)), svd_solver="full").fit(channels)
    # One scale for all: whitening would blow up the small components, which new recordings overshoot.
    projection = np.zeros((channels.shape[1], _COMPONENTS))
    projection[:, : basis.n_components_] = basis.components_.T / np.sqrt(basis.explained_variance_.mean())
    trunk.set_weights([projection, -basis.mean_ @ projection])
    if regression:
        line = regression().fit(np.asarray(trunk(amplitude), float), goals)
        decoder.set_weights([line.coef_[:, None], np.array([line.intercept_])])


def _linear(summary: str, regression: Callable[[], Any]) -> Architecture:
    return Architecture(
        f"road-noise paper: {summary} on {_COMPONENTS} principal components a channel",
        spectrum.NAME,
        "mean_amplitude",
        _build,
        partial(_solve, regression),
    )


# The paper gives no penalties, so they are chosen by cross-validation among the training clips.
LINEAR = _linear("linear regression", LinearRegression)
LASSO = _linear("Lasso", partial(LassoCV, cv=3, max_iter=20_000, tol=1e-3))
RIDGE = _linear("Ridge", partial(RidgeCV, np.logspace(-3, 4, 29)))
NETWORK = Architecture(
    f"road-noise paper: five dense layers on {_COMPONENTS} principal components a channel",
    spectrum.NAME,
    "mean_amplitude",
    partial(_build, _HIDDEN_WIDTHS),
    partial(_solve, None),
    RECIPE,
    transfers=True,
)
