"""The speech-quality paper's network: stacked LSTMs with dropout between them, and a softmax over grades."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from dinwatch.core.grader import GRADE
from dinwatch.core.units import Floats
from dinwatch_convert.training.examples import Examples, Tensors
from dinwatch_convert.training.fitting import Recipe, annealed, fit
from dinwatch_convert.training.tflite import Graph, convert_graph

log = logging.getLogger(__name__)

GRADES = np.arange(1, 6, dtype=np.float32)

_MAX_QUANTISING_ERROR = 0.02
_CHECKED_PAIRS = 100


@dataclass(frozen=True)
class Preset:
    units: int
    layers: int
    keep: float
    recipe: Recipe


PRESETS = {
    "small": Preset(64, 2, 0.8, Recipe(annealed(3e-3), epochs=20)),
    "paper": Preset(400, 4, 0.7, Recipe(lambda *_: keras.optimizers.Adam(5e-5), epochs=50)),
}


class GradeNetwork:
    """Trained when made, on examples with one feature, (step, value), and a whole `grade`.

    They may also have a `weight`.
    """

    def __init__(
        self,
        preset: Preset,
        examples: Examples,
        seed: int,
        validate: Callable[["GradeNetwork", int, float], float] = lambda *_: np.nan,
        checkpoints: Path | None = None,
    ) -> None:
        keras.utils.set_random_seed(seed)
        ((self._name, sequences),) = examples.features.items()
        sample = sequences[:: 1 + len(sequences) // 2000]
        layers = [
            keras.Input(sequences.shape[1:]),
            keras.layers.Normalization(
                mean=sample.mean(axis=(0, 1)), variance=sample.var(axis=(0, 1)) + 1e-6
            ),
            keras.layers.Dense(preset.units, "relu"),
        ]
        for _ in range(preset.layers):
            layers += [
                keras.layers.LSTM(preset.units, return_sequences=True),
                keras.layers.Dropout(1 - preset.keep),
            ]
        # The mean over time, since a fault in the first second counts as much as one in the last.
        self._network = keras.Sequential(
            [*layers, keras.layers.GlobalAveragePooling1D(), keras.layers.Dense(len(GRADES))]
        )

        def loss(features: Tensors, goals: Tensors) -> Any:
            logits = self._network(features[self._name], training=True)
            classes = tf.cast(goals[GRADE], tf.int32) - 1
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(classes, logits)
            return tf.reduce_mean(losses * goals.get("weight", 1.0))

        fit(
            self._network.variables,
            loss,
            examples,
            preset.recipe,
            seed,
            validate=lambda epoch, training_loss: validate(self, epoch, training_loss),
            checkpoints=checkpoints,
        )

    def probabilities(self, examples: Examples) -> Floats:
        """(example, grade)"""
        logits = [self._network.predict_on_batch(part.features[self._name]) for part in examples.batches(128)]
        return np.asarray(tf.nn.softmax(np.concatenate(logits)))

    def write(
        self,
        out: Path,
        name: str,
        feature_set: str,
        examples: Examples,
        data: list[str],
        errors: dict[str, float],
    ) -> None:
        """The file gives the expected grade of each of two channels."""

        def score(channels: Tensors) -> Tensors:
            return {GRADE: tf.reduce_sum(tf.nn.softmax(self._network(channels[self._name])) * GRADES, axis=1)}

        sequences = examples.features[self._name]
        pairs = sequences[: 2 * min(_CHECKED_PAIRS, len(sequences) // 2)].reshape(-1, 2, *sequences.shape[1:])
        check, graph = (
            Examples({self._name: pairs}, {}),
            Graph(score, self._network.variables, feature_set, "int8 weights"),
        )
        convert_graph(graph, check, check, _MAX_QUANTISING_ERROR).write(out, name, (0, 200), data, errors)
