"""A network that learns what kind of source it hears. It is the starting point for adapting to a jury.

Listeners mind a horn more than rain of the same psychoacoustic annoyance, and a few hundred ratings are
too few to learn to tell the two apart. The shipped .tflite file does not contain it.
"""

from functools import partial
from typing import Any

import keras
import tensorflow as tf

from dinwatch.core.features import auditory
from dinwatch_convert.training.examples import Tensors

_BANDS = 20
_HIDDEN_WEIGHT = 0.03  # against the kinds themselves, in a description


def _pooled(grid: Any, layers: list[tuple[int, tuple[int, int]]], width: int) -> list[Any]:
    """(time, band, cue) through layers of (width, strides), then across all bands, then over time."""
    convolution = partial(keras.layers.Conv2D, activation="relu6", kernel_initializer="he_uniform")
    for filters, strides in layers:
        grid = convolution(filters, 3, strides=strides, padding="same")(grid)
    grid = convolution(width, (1, grid.shape[2]))(grid)
    return [keras.layers.GlobalAveragePooling2D()(grid), keras.layers.GlobalMaxPooling2D()(grid)]


def build(kind_count: int) -> keras.Model:
    cues = {name: keras.Input(shape, name=name) for name, shape in auditory.SHAPES.items() if "cues" in name}
    # These cues are each band's share, each band's decay, and then the swings of the whole.
    flat = cues["loudness_cues"]
    swing = keras.ops.concatenate([flat[..., 2 * _BANDS + 1 : 2 * _BANDS + 2]] * _BANDS, axis=-1)
    by_band = keras.ops.stack([flat[..., :_BANDS], flat[..., _BANDS : 2 * _BANDS], swing], axis=-1)
    pooled = [
        *_pooled(by_band, [(16, (2, 1)), (32, (2, 2)), (32, (2, 1)), (48, (2, 2))], 64),
        *_pooled(cues["roughness_cues"], [(24, (1, 1)), (32, (2, 2)), (32, (2, 2))], 48),
        *_pooled(cues["fluctuation_cues"], [], 32),
    ]
    hidden = keras.layers.Dense(64, activation="relu")(
        keras.layers.Dropout(0.2)(keras.layers.Concatenate()(pooled))
    )
    return keras.Model(
        cues,
        {
            "hidden": hidden,
            "kinds": keras.layers.Dense(kind_count, bias_initializer=keras.initializers.Constant(-3))(hidden),
        },
    )


def loss(network: keras.Model, features: Tensors, goal: Tensors, training: bool = True) -> Any:
    logits = network({name: features[name] for name in network.input}, training=training)["kinds"]
    return tf.reduce_mean(
        tf.reduce_sum(tf.nn.sigmoid_cross_entropy_with_logits(goal["kinds"], logits), axis=1)
    )


def description(network: keras.Model, cues: Tensors) -> Any:
    """(audio channel, value): how much of each kind of source it hears, and the layer before that."""
    outputs = network(cues)
    return tf.concat([tf.sigmoid(outputs["kinds"]), _HIDDEN_WEIGHT * outputs["hidden"]], axis=1)
