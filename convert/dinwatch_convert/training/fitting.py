"""The training loop, which can be stopped and resumed after any epoch."""

import logging
import math
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from dinwatch_convert.training import network as net
from dinwatch_convert.training.accuracy import relative_error
from dinwatch_convert.training.examples import Examples

log = logging.getLogger(__name__)

_BATCH = 16
_PEAK_RATE = 3e-3


def _relative_errors(predicted: net.Tensors, exact: net.Tensors) -> dict[str, Any]:
    return {name: relative_error(name, predicted[name], exact[name]) for name in exact}


def _loss(network: keras.Model, features: net.Tensors, exact: net.Tensors) -> Any:
    """The error of the published values, and of each moment, which gives far more to learn from."""
    predicted = net.traces(network, features)
    goal = net.summaries(exact, features["missing_s"])
    errors = _relative_errors(net.summaries(predicted, features["missing_s"]), goal)
    loss = 2 * errors.pop("psychoacoustic_annoyance") + 0.3 * sum(errors.values())
    audible = tf.minimum(exact["loudness_sone"] * 10, 1)
    for name, weight, floor in (("loudness_sone", 2, 0.1), ("sharpness_acum", audible, 1)):
        loss += tf.reduce_mean(weight * tf.abs(predicted[name] - exact[name]), axis=1) / (goal[name] + floor)
    for name in ("roughness_asper", "fluctuation_vacil"):
        difference = predicted[name] - exact[name]
        per_frame = tf.abs(net.totals(difference)) + net.totals(tf.abs(difference))
        loss += 0.7 * tf.reduce_mean(per_frame, axis=1) / (goal[name] + 0.5)
    return tf.reduce_mean(loss)


def fit(training: Examples, validation: Examples, epochs: int, seed: int, checkpoints: Path) -> keras.Model:
    """Adam with a warm-up and a cosine decay to nothing, so the last weights are the ones to keep."""
    keras.utils.set_random_seed(seed)
    network = net.build()
    steps = math.ceil(training.size / _BATCH)
    warmup = min(300, steps * epochs // 10)
    schedule = keras.optimizers.schedules.CosineDecay(
        _PEAK_RATE / 100, steps * epochs - warmup, warmup_target=_PEAK_RATE, warmup_steps=warmup
    )
    optimiser = keras.optimizers.AdamW(schedule, weight_decay=0.02, beta_2=0.99, global_clipnorm=1.0)
    optimiser.build(network.trainable_variables)
    state = tf.train.Checkpoint(variables=[v.value for v in (*network.variables, *optimiser.variables)])
    saved = tf.train.CheckpointManager(state, checkpoints, max_to_keep=1)
    saved.restore_or_initialize()

    def learn(features: net.Tensors, exact: net.Tensors) -> Any:
        with tf.GradientTape() as tape:
            loss = _loss(network, features, exact)
        optimiser.apply(tape.gradient(loss, network.trainable_variables), network.trainable_variables)
        return loss

    step = tf.function(learn)
    for epoch in range(int(optimiser.iterations.numpy()) // steps, epochs):
        order = np.resize(np.random.default_rng([seed, epoch]).permutation(training.size), (steps, _BATCH))
        loss = np.mean([step(*training.take(rows)) for rows in order])
        saved.save()
        errors = ", ".join(f"{name} {error:.2%}" for name, error in validate(network, validation).items())
        log.info("epoch %d of %d: loss %.4f; validation error: %s", epoch + 1, epochs, loss, errors)
    return network


def validate(network: keras.Model, examples: Examples) -> dict[str, float]:
    """Mean relative error of each published value."""
    batches = []
    for first in range(0, examples.size, 64):
        features, exact = examples.take(slice(first, first + 64))
        predicted = net.summaries(net.traces(network, features), features["missing_s"])
        batches.append(_relative_errors(predicted, net.summaries(exact, features["missing_s"])))
    return {name: float(np.concatenate([batch[name] for batch in batches]).mean()) for name in batches[0]}
