"""Pre-training: the network on the exact labels, and the timbre network on the kinds of source."""

import logging
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from dinwatch_convert.training import network as net
from dinwatch_convert.training import timbre
from dinwatch_convert.training.accuracy import relative_error
from dinwatch_convert.training.examples import Examples, Tensors
from dinwatch_convert.training.fitting import Recipe, annealed, fit

log = logging.getLogger(__name__)

_NETWORK_RATE, _TIMBRE_RATE = 3e-3, 2e-3


def _errors(predicted: Tensors, exact: Tensors) -> dict[str, Any]:
    return {name: relative_error(name, predicted[name], exact[name]) for name in exact}


def _loss(network: keras.Model, features: Tensors, exact: Tensors) -> Any:
    """The error of the published values, and of each moment, which gives far more to learn from."""
    predicted = net.traces(network, features)
    goal = net.summaries(exact, features["missing_s"])
    errors = _errors(net.summaries(predicted, features["missing_s"]), goal)
    loss = 2 * errors.pop("psychoacoustic_annoyance") + 0.3 * sum(errors.values())
    audible = tf.minimum(exact["loudness_sone"] * 10, 1)
    for name, weight, floor in (("loudness_sone", 2, 0.1), ("sharpness_acum", audible, 1)):
        loss += tf.reduce_mean(weight * tf.abs(predicted[name] - exact[name]), axis=1) / (goal[name] + floor)
    for name in ("roughness_asper", "fluctuation_vacil"):
        difference = predicted[name] - exact[name]
        per_frame = tf.abs(net.totals(difference)) + net.totals(tf.abs(difference))
        loss += 0.7 * tf.reduce_mean(per_frame, axis=1) / (goal[name] + 0.5)
    return tf.reduce_mean(loss)


def train_network(
    training: Examples, validation: Examples, epochs: int, seed: int, checkpoints: Path
) -> keras.Model:
    keras.utils.set_random_seed(seed)
    network = net.build()

    def validate(epoch: int, loss: float) -> float:
        parts = [
            _errors(
                net.summaries(net.traces(network, features), features["missing_s"]),
                net.summaries(exact, features["missing_s"]),
            )
            for features, exact in validation.batches(64)
        ]
        errors = {name: float(np.concatenate([part[name] for part in parts]).mean()) for name in parts[0]}
        listed = ", ".join(f"{name} {error:.2%}" for name, error in errors.items())
        log.info("epoch %d of %d: loss %.4f; validation error: %s", epoch, epochs, loss, listed)
        return errors["psychoacoustic_annoyance"]

    recipe, loss_of = Recipe(annealed(_NETWORK_RATE), epochs), partial(_loss, network)
    fit(network.weights, loss_of, training, recipe, seed, validate=validate, checkpoints=checkpoints)
    return network


def train_timbre(
    training: Examples, validation: Examples, epochs: int, seed: int, checkpoints: Path
) -> keras.Model:
    keras.utils.set_random_seed(seed)
    network = timbre.build(training.goals["kinds"].shape[1])

    def validate(epoch: int, loss: float) -> float:
        unseen = np.mean([timbre.loss(network, *part, training=False) for part in validation.batches(64)])
        log.info(
            "timbre, round %d of %d: cross-entropy %.3f; on validation clips %.3f",
            epoch,
            epochs,
            loss,
            unseen,
        )
        return float(unseen)

    recipe, loss_of = Recipe(annealed(_TIMBRE_RATE), epochs), partial(timbre.loss, network)
    fit(network.weights, loss_of, training, recipe, seed, validate=validate, checkpoints=checkpoints)
    return network
