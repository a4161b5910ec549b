"""The one training loop."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from dinwatch_convert.training.examples import Examples
from dinwatch_convert.training.network import Tensors

_BATCH = 16


def fit(
    variables: list[Any],
    loss_of: Callable[[Tensors, Tensors], Any],
    examples: Examples,
    epochs: int,
    peak_rate: float,
    seed: int,
    checkpoints: Path | None = None,
) -> Iterator[tuple[int, float]]:
    """Yields each epoch's number and mean loss. With `checkpoints`, it resumes after the last whole epoch.

    Adam with a warm-up and a cosine decay to nothing, so the last weights are the ones to keep.
    """
    steps = math.ceil(examples.size / _BATCH)
    warmup = min(300, steps * epochs // 10)
    schedule = keras.optimizers.schedules.CosineDecay(
        peak_rate / 100, steps * epochs - warmup, warmup_target=peak_rate, warmup_steps=warmup
    )
    optimiser = keras.optimizers.AdamW(schedule, weight_decay=0.02, beta_2=0.99, global_clipnorm=1.0)
    optimiser.build(variables)
    saved = None
    if checkpoints:
        state = tf.train.Checkpoint(variables=[v.value for v in (*variables, *optimiser.variables)])
        saved = tf.train.CheckpointManager(state, checkpoints, max_to_keep=1)
        saved.restore_or_initialize()

    def learn(features: Tensors, goals: Tensors) -> Any:
        with tf.GradientTape() as tape:
            loss = loss_of(features, goals)
        optimiser.apply(tape.gradient(loss, variables), variables)
        return loss

    step = tf.function(learn, autograph=False)
    for epoch in range(int(optimiser.iterations.numpy()) // steps, epochs):
        order = np.resize(np.random.default_rng([seed, epoch]).permutation(examples.size), (steps, _BATCH))
        loss = float(np.mean([step(*examples.take(rows)) for rows in order]))
        if saved:
            saved.save()
        yield epoch + 1, loss
