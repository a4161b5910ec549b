"""A network of one of the papers' architectures that predicts one field of the reading."""

import logging
import math
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from llvmlite.binding import get_host_cpu_features

from dinwatch.core.units import Floats
from dinwatch_convert.training import network as net
from dinwatch_convert.training.architectures import paper_architecture
from dinwatch_convert.training.architectures.architecture import METRICS
from dinwatch_convert.training.architectures.shallow import INPUT_FIELDS
from dinwatch_convert.training.examples import Examples, Tensors
from dinwatch_convert.training.fitting import fit
from dinwatch_convert.training.run_folder import SHIPPED, load_networks
from dinwatch_convert.training.tflite import Graph

log = logging.getLogger(__name__)

RANGES = {"psychoacoustic_annoyance": (0, 100), "annoyance": (0, 10), "relative_annoyance": (-3, 3)}
_OUTPUT_SHARE = 0.8  # of the range: the road-noise paper's scales of 80 and 8
_HIGHEST_PA = 10_000  # beyond any real sound; a linear model has no ceiling of its own
_PREDICTION_VALUES = 2_000_000  # of input at a time


@dataclass(frozen=True)
class Effort:
    seed: int = 0
    epochs: int | None = None  # in place of the paper's number
    bfloat16: bool = False


class Learner:
    def __init__(self, name: str, field: str, effort: Effort, weights: list[Floats] | None = None) -> None:
        self.architecture, self.field, self._effort = paper_architecture(name), field, effort
        keras.utils.set_random_seed(effort.seed)
        halved = effort.bfloat16 and self.architecture.transfers and _has_bfloat16()
        keras.config.set_dtype_policy("mixed_bfloat16" if halved else "float32")
        self.network = self.architecture.build()
        keras.config.set_dtype_policy("float32")
        self._is_new = weights is None
        if weights is not None:
            self.network.set_weights(weights)
        self._low, high = RANGES[field]
        self._scale = _OUTPUT_SHARE * (high - self._low)
        self._auditory = load_networks(SHIPPED)[0] if self.architecture.input == METRICS else None

    def graph(self) -> Graph:
        network = self.architecture.build()  # in float32, whatever it was trained in
        network.set_weights(self.network.get_weights())
        variables = [*network.variables, *(self._auditory.variables if self._auditory else ())]
        return Graph(
            partial(self._score, network),
            variables,
            self.architecture.feature_set,
            self.architecture.precision,
        )

    def inputs(self, features: dict[str, Floats]) -> Floats:
        """The network's own input, from features as (window, audio channel, ...)."""
        if not self._auditory:
            return features[self.architecture.input]
        values = net.values_by_window(self._auditory, features)
        return np.column_stack([values[name] for name in INPUT_FIELDS])

    def _score(self, network: Any, channels: Tensors) -> dict[str, Any]:
        if not self._auditory:
            return {self.field: self._bounded(network(channels[self.architecture.input][None]))}
        values = net.window_values(self._auditory, channels)
        metrics = tf.stack([values[name] for name in INPUT_FIELDS], axis=1)
        return values | {self.field: self._bounded(network(metrics))}

    def predict(self, inputs: Floats, rows: np.ndarray) -> Floats:
        return np.asarray(self._bounded(_applied(self.network, inputs, rows)))

    def fit(
        self,
        inputs: Floats,
        values: Floats,
        training: np.ndarray,
        validation: np.ndarray,
        checkpoints: Path | None = None,
        decoder_only: bool = False,
    ) -> Floats:
        """On the rows `training`. Returns each epoch's RMS error there and on the rows `validation`."""
        goals, recipe = ((values - self._low) / self._scale).astype(np.float32), self.architecture.recipe
        if self.architecture.solve and self._is_new:
            self.architecture.solve(self.network, inputs[training], goals[training])
        if not recipe:
            return np.empty((0, 2))
        network = self.network
        if decoder_only:
            trunk, network = network.layers
            inputs = _applied(trunk, inputs, np.arange(len(inputs)))
        else:
            recipe = replace(recipe, epochs=self._effort.epochs or recipe.epochs)

        def loss(features: Tensors, goal: Tensors) -> Any:
            return tf.reduce_mean((network(features["input"], training=True)[:, 0] - goal["value"]) ** 2)

        def validate(epoch: int, training_loss: float) -> float:
            unseen = math.nan
            if len(validation):
                unseen = float(
                    np.mean((_applied(network, inputs, validation)[:, 0] - goals[validation]) ** 2)
                )
            if checkpoints:
                errors = self._scale * np.sqrt([training_loss, unseen])
                log.info("epoch %d of %d: RMS error %.3f; in validation %.3f", epoch, recipe.epochs, *errors)
            return unseen

        examples = Examples({"input": inputs}, {"value": goals})
        losses = fit(
            network.variables,
            loss,
            examples,
            recipe,
            self._effort.seed,
            rows=training,
            validate=validate,
            checkpoints=checkpoints,
        )
        if self.architecture.drops_input and not decoder_only:
            self._rescale_output(inputs, goals, training)
        return np.asarray(self._scale * np.sqrt(losses))

    def _rescale_output(self, inputs: Floats, goals: Floats, rows: np.ndarray) -> None:
        """By least squares without dropout; otherwise every sound is judged as if it were quieter."""
        outputs = np.column_stack([_applied(self.network, inputs, rows), np.ones(len(rows))])
        slope, offset = np.linalg.lstsq(outputs, goals[rows], rcond=None)[0]
        kernel, bias = self.network.weights[-2:]
        kernel.assign(slope * kernel.numpy())
        bias.assign(slope * bias.numpy() + offset)

    def _bounded(self, outputs: Any) -> Any:
        high = _HIGHEST_PA if self.field == "psychoacoustic_annoyance" else RANGES[self.field][1]
        return tf.clip_by_value(self._low + self._scale * outputs[:, 0], self._low, high)


def _has_bfloat16() -> bool:
    """Without such instructions it is emulated, which is several times slower than float32."""
    return any(present for name, present in get_host_cpu_features().items() if "bf16" in name)


def _applied(network: Any, inputs: Floats, rows: np.ndarray) -> Floats:
    parts = np.array_split(rows, min(len(rows), math.ceil(len(rows) * inputs[0].size / _PREDICTION_VALUES)))
    return np.concatenate([np.asarray(network.predict_on_batch(inputs[part]), np.float32) for part in parts])
