"""The one training loop."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tqdm import tqdm

from dinwatch.core.errors import UserError
from dinwatch.core.units import Floats
from dinwatch_convert.training.examples import Examples, Tensors

Optimiser = Callable[[int, int], Any]  # from the steps of an epoch and the number of epochs

_CHECKPOINT_S = 60


@dataclass(frozen=True)
class Recipe:
    """With `patience`, in epochs, training stops early and keeps the weights that validated best."""

    optimiser: Optimiser
    epochs: int
    batch: int = 16
    patience: int | None = None


def annealed(peak_rate: float) -> Optimiser:
    """A warm-up and a cosine decay to nothing, so the last weights are the ones to keep."""

    def optimiser(steps: int, epochs: int) -> Any:
        warmup = min(300, steps * epochs // 10)
        schedule = keras.optimizers.schedules.CosineDecay(
            peak_rate / 100, steps * epochs - warmup, warmup_target=peak_rate, warmup_steps=warmup
        )
        return keras.optimizers.AdamW(schedule, weight_decay=0.02, beta_2=0.99, global_clipnorm=1.0)

    return optimiser


def fit(
    variables: Sequence[Any],
    loss_of: Callable[[Tensors, Tensors], Any],
    examples: Examples,
    recipe: Recipe,
    seed: int,
    *,
    rows: np.ndarray | None = None,
    validate: Callable[[int, float], float] = lambda _epoch, _loss: math.nan,
    checkpoints: Path | None = None,
) -> Floats:
    """Changes the trainable ones of the variables, and returns each epoch's training and validation loss.

    `validate` is given each epoch's number and training loss. With `checkpoints`, a stopped run resumes.
    """
    rows = np.arange(examples.size) if rows is None else rows
    steps, trainable = math.ceil(len(rows) / recipe.batch), [v for v in variables if v.trainable]
    optimiser = recipe.optimiser(steps, recipe.epochs)
    optimiser.build(trainable)
    losses = tf.Variable(np.full((recipe.epochs, 2), np.nan))
    best = [tf.Variable(variable.value) for variable in variables if recipe.patience]
    saved = None
    if checkpoints:
        state = [losses, *best, *(v.value for v in (*variables, *optimiser.variables))]
        saved = tf.train.CheckpointManager(tf.train.Checkpoint(variables=state), checkpoints, max_to_keep=1)
        saved.restore_or_initialize()

    def learn(features: Tensors, goals: Tensors) -> Any:
        with tf.GradientTape() as tape:
            loss = loss_of(features, goals)
        optimiser.apply(tape.gradient(loss, trainable), trainable)
        return loss

    def epochs_since_best(done: int) -> int:
        return done - 1 - int(np.argmin(losses[:done, 1])) if done else 0

    step = tf.function(learn, autograph=False)
    epoch, first_step = divmod(int(optimiser.iterations.numpy()), steps)
    while epoch < recipe.epochs and not (recipe.patience and epochs_since_best(epoch) >= recipe.patience):
        order = np.resize(np.random.default_rng([seed, epoch]).permutation(rows), (steps, recipe.batch))
        step_losses, due_s = [], time.monotonic() + _CHECKPOINT_S
        for batch in tqdm(order[first_step:], "training", delay=10, leave=False, mininterval=5):
            if saved and time.monotonic() > due_s:
                saved.save()
                due_s = time.monotonic() + _CHECKPOINT_S
            step_losses.append(float(step(*examples.take(batch))))
        if not math.isfinite(loss := float(np.mean(step_losses))):
            raise UserError(f"training diverged in epoch {epoch + 1}; try another --seed")
        losses[epoch].assign([loss, validate(epoch + 1, loss)])
        epoch, first_step = epoch + 1, 0
        if best and not epochs_since_best(epoch):
            for copy, variable in zip(best, variables, strict=True):
                copy.assign(variable.value)
        if saved:
            saved.save()
    for variable, copy in zip(variables, best, strict=False):
        variable.assign(copy)
    return np.asarray(losses[:epoch])
