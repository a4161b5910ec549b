"""The part of the model that is adapted: the timbre network, and output layers over it and the metrics."""

from typing import Any

import keras
import numpy as np
import scipy.special
import tensorflow as tf
from sklearn.svm import SVR

from dinwatch.core.units import Floats
from dinwatch_convert.training import timbre
from dinwatch_convert.training.examples import Examples, Tensors
from dinwatch_convert.training.fitting import Recipe, fit

_EDGE = 0.03  # of the scale; a mean rating is kept this far from its ends, where the logit is infinite


def metric_inputs(values: Tensors) -> Any:
    """A window's predicted fields, scaled to about unit size, as (window, input)."""
    return tf.stack(
        [
            tf.math.log(values["psychoacoustic_annoyance"] + 0.1) - 3,
            tf.math.log(values["loudness_sone"] + 0.1) - 3,
            (values["laeq_db"] - 65) / 15,
            (values["sharpness_acum"] - 2) / 2,
            tf.sqrt(tf.nn.relu(values["roughness_asper"])) / 2,
            tf.sqrt(tf.nn.relu(values["fluctuation_vacil"])) / 2,
        ],
        axis=1,
    )


class Rater:
    """Its features are the cues as (window, audio channel, ...), and `metrics` from `metric_inputs`."""

    def __init__(self, network: keras.Model, bounds: tuple[float, float]) -> None:
        self._network, self._bounds = network, bounds
        self._output = keras.layers.Dense(1)

    @property
    def variables(self) -> list[Any]:
        return [*self._network.variables, *self._output.variables]

    def __call__(self, features: Tensors) -> Any:
        low, high = self._bounds
        return low + (high - low) * tf.sigmoid(self._output(self._inputs(features))[:, 0])

    def fit_output(self, features: Tensors, ratings: Floats) -> None:
        """Penalised absolute error in the logit: a clip whose source is misheard does not pull the rest."""
        low, high = self._bounds
        share = np.clip((ratings - low) / (high - low), _EDGE, 1 - _EDGE)
        inputs = np.concatenate(
            [self._inputs(part.features) for part in Examples(dict(features), {}).batches(64)]
        )
        # These weights make an error in the logit count as it would on the scale itself.
        weights = (4 * share * (1 - share)) ** 2
        line = SVR(kernel="linear", epsilon=0.05).fit(inputs, scipy.special.logit(share), weights)
        self._output(inputs[:1])
        self._output.set_weights([line.coef_.T, line.intercept_])

    def fit_all(self, features: Tensors, ratings: Floats, recipe: Recipe, seed: int) -> Floats:
        def loss(batch: Tensors, goal: Tensors) -> Any:
            return tf.reduce_mean(tf.abs(self(batch) - goal["rating"]))

        examples = Examples(dict(features), {"rating": ratings.astype(np.float32)})
        trainable = [*self._network.trainable_variables, *self._output.trainable_variables]
        return fit(trainable, loss, examples, recipe, seed)

    def _inputs(self, features: Tensors) -> Any:
        channels = {
            name: tf.reshape(features[name], (-1, *features[name].shape[2:])) for name in self._network.input
        }
        described = timbre.description(self._network, channels)
        return tf.concat(
            [features["metrics"], tf.reduce_mean(tf.reshape(described, (-1, 2, described.shape[1])), 1)], 1
        )
