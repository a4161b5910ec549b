"""The network: three small convolution stacks that correct the node's estimates, moment by moment.

The batch axis holds audio channels. Everything after the stacks is the published arithmetic.
"""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from dinwatch.core.features import auditory, loudness
from dinwatch.core.hearing.formulas import annoyance_terms
from dinwatch.core.hearing.modulation import FLUCTUATION_HOP_S, ROUGHNESS_HOP_S
from dinwatch.core.units import Floats
from dinwatch_convert.training.examples import Examples, Tensors
from dinwatch_convert.training.rating_scale import RatingScale

# The time between values of each trace
STEP_S = {
    "loudness_sone": 1 / loudness.ESTIMATE_RATE_HZ,
    "sharpness_acum": 1 / loudness.ESTIMATE_RATE_HZ,
    "roughness_asper": ROUGHNESS_HOP_S,
    "fluctuation_vacil": FLUCTUATION_HOP_S,
}


def _stack(cues: Any, width: int, kernels: tuple[int, ...], outputs: int) -> Any:
    """Convolutions along the second last axis, which become int8, and a head that stays in float.

    Unbounded activations grow rare, huge values, which leave int8 too few steps for the usual ones.
    """
    for kernel in kernels:
        cues = keras.layers.Conv2D(
            width, (1, kernel), padding="same", activation="relu6", kernel_initializer="he_uniform"
        )(cues)
    return keras.layers.Dense(outputs, kernel_initializer="zeros")(cues)


def build() -> keras.Model:
    """From the cues to raw corrections."""
    cues = {name: keras.Input(shape, name=name) for name, shape in auditory.SHAPES.items() if "cues" in name}
    in_time = keras.layers.Reshape((1, *auditory.SHAPES["loudness_cues"]))(cues["loudness_cues"])
    corrections = {
        "loudness": _stack(in_time, 64, (1, 3, 3, 1), 2 * loudness.STEPS_PER_BLOCK),
        "roughness": _stack(cues["roughness_cues"], 32, (3, 3, 3, 3, 1), 2),
        "fluctuation": _stack(cues["fluctuation_cues"], 48, (3, 3, 3, 3, 3, 1), 2),
    }
    return keras.Model(cues, corrections)


def traces(network: keras.Model, features: Tensors) -> dict[str, Any]:
    """Each sensation over time; roughness and fluctuation also have an axis of auditory channels."""
    raw = network({name: features[name] for name in network.input})
    steps = (-1, loudness.BLOCK_COUNT * loudness.STEPS_PER_BLOCK, 2)
    factor = tf.exp(0.7 * tf.tanh(0.15 * tf.reshape(raw["loudness"], steps)))
    corrected = tf.reshape(features["loudness_estimate"], steps) * factor

    def modulation(name: str) -> Any:
        # The estimates have no threshold of hearing, so a correction must be able to switch a channel off.
        estimate = features[f"{name}_estimate"] + 0.01 * tf.sigmoid(raw[name][..., 1] - 2)
        return estimate * 3 * tf.sigmoid(raw[name][..., 0] - 1)

    return {
        "loudness_sone": corrected[..., 0],
        "sharpness_acum": corrected[..., 1],
        "roughness_asper": modulation("roughness"),
        "fluctuation_vacil": modulation("fluctuation"),
    }


def totals(trace: Any) -> Any:
    return tf.reduce_sum(trace, axis=2) if len(trace.shape) == 3 else trace


def _exceeded(trace: Any, missing_steps: Any) -> Any:
    """`dinwatch.core.units.exceeded` of the steps that hold sound, in operators that TFLite has."""
    length = trace.shape[1]
    count = tf.floor(length - missing_steps + 1e-3)
    present = tf.clip_by_value(count - np.arange(length, dtype=np.float32), 0, 1)
    ranks = np.arange(length // 20 + 2, dtype=np.float32)
    largest = tf.math.top_k(trace * present, len(ranks)).values
    middle = tf.minimum(count - tf.floor(0.95 * count + 1e-2) - 0.5, count - 1)
    return tf.reduce_sum(largest * tf.nn.relu(1 - tf.abs(ranks - middle)), axis=1)


def window_values(network: keras.Model, features: Tensors) -> dict[str, Any]:
    """The predicted metrics and LAeq of each window, whose two channels are consecutive rows."""
    channels = summaries(traces(network, features), features["missing_s"])
    channels["laeq_db"] = tf.exp(features["laeq_db"] * float(np.log(10) / 10))
    values = {name: tf.reduce_mean(tf.reshape(value, (-1, 2)), axis=1) for name, value in channels.items()}
    return values | {"laeq_db": float(10 / np.log(10)) * tf.math.log(values["laeq_db"])}


def reading_values(network: keras.Model, scale: RatingScale | None, features: Tensors) -> dict[str, Any]:
    """`window_values`, and the 0-10 rating if there is a scale."""
    values = window_values(network, features)
    if scale:
        values["annoyance"] = 10 * tf.sigmoid(
            scale.logit(values["loudness_sone"], values["laeq_db"], tf.math.log)
        )
    return values


def values_by_window(
    network: keras.Model, features: dict[str, Floats], scale: RatingScale | None = None
) -> dict[str, Floats]:
    """`reading_values` of any number of windows, whose features are (window, audio channel, ...)."""
    parts = [
        reading_values(
            network,
            scale,
            {name: part.features[name].reshape(-1, *shape) for name, shape in auditory.SHAPES.items()},
        )
        for part in Examples(features, {}).batches(32)
    ]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def summaries(over_time: Tensors, missing_s: Any) -> dict[str, Any]:
    """Each channel's values exceeded 5 % of the time, and the annoyance that follows from them."""
    values = {name: _exceeded(totals(over_time[name]), missing_s / step_s) for name, step_s in STEP_S.items()}
    sone, acum, asper, vacil = values.values()
    sharp, modulated = annoyance_terms(tf.maximum(sone, 1e-6), acum, asper, vacil, tf.math.log)
    return {"psychoacoustic_annoyance": sone * (1 + tf.sqrt(sharp**2 + modulated**2 + 1e-10)), **values}
