"""The cabin thesis's models on psychoacoustic metrics (5.3, 5.4).

On a node they take its final choice, loudness and sharpness, from the auditory network.
"""

from functools import partial
from typing import Any

import keras
import numpy as np
from keras import layers
from sklearn.linear_model import LinearRegression

from dinwatch.core.features import auditory
from dinwatch.core.units import Floats
from dinwatch_convert.training.architectures.architecture import METRICS, Architecture, in_two_parts
from dinwatch_convert.training.bayesian_network import HIDDEN_UNITS, BayesianNetwork

INPUT_FIELDS = ("loudness_sone", "sharpness_acum")


def _build(hidden: bool = False, interaction: bool = False) -> keras.Sequential:
    metrics = keras.Input((len(INPUT_FIELDS),))
    terms = [metrics, metrics[:, :1] * metrics[:, 1:]] if interaction else [metrics]
    decoder = [layers.Dense(HIDDEN_UNITS, "tanh")] if hidden else []
    return in_two_parts(metrics, layers.Concatenate()(terms), [*decoder, layers.Dense(1)])


def _solve_network(network: Any, metrics: Floats, goals: Floats) -> None:
    network.set_weights(BayesianNetwork().fit(metrics, goals).layers())


def _solve_line(network: Any, metrics: Floats, goals: Floats) -> None:
    line = LinearRegression().fit(np.asarray(network.layers[0](metrics), float), goals)
    network.set_weights([line.coef_[:, None], np.array([line.intercept_])])


SHALLOW = Architecture(
    f"cabin thesis: {HIDDEN_UNITS} hidden units on loudness and sharpness, with Bayesian regularisation",
    auditory.NAME,
    METRICS,
    partial(_build, hidden=True),
    _solve_network,
    precision="int8",
)
REGRESSION = Architecture(
    "cabin thesis: linear regression on loudness and sharpness",
    auditory.NAME,
    METRICS,
    _build,
    _solve_line,
    precision="int8",
)
INTERACTION = Architecture(
    "cabin thesis: linear regression on loudness, sharpness and their product",
    auditory.NAME,
    METRICS,
    partial(_build, interaction=True),
    _solve_line,
    precision="int8",
)
