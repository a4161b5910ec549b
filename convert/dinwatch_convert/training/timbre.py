"""A network that learns what kind of source it hears. It is the starting point for adapting to a jury.

Listeners mind a horn more than rain of the same psychoacoustic annoyance, and a few hundred ratings are
too few to learn to tell the two apart. The shipped .tflite file does not contain it.
"""

from typing import Any

import keras
import tensorflow as tf

from dinwatch.core.features import auditory
from dinwatch_convert.training.network import Tensors

_HIDDEN_WEIGHT = 0.1  # against the kinds themselves, in a description


def _over_time(cues: Any, strides: tuple[int, ...], width: int) -> list[Any]:
    x = keras.layers.Reshape((1, cues.shape[1], -1))(cues)
    for kernel, stride in ((1, 1), *((3, stride) for stride in strides)):
        x = keras.layers.Conv2D(
            width, (1, kernel), strides=(1, stride), activation="relu6", kernel_initializer="he_uniform"
        )(x)
    return [keras.layers.GlobalAveragePooling2D()(x), keras.layers.GlobalMaxPooling2D()(x)]


def build(kind_count: int) -> keras.Model:
    cues = {name: keras.Input(shape, name=name) for name, shape in auditory.SHAPES.items() if "cues" in name}
    pooled = [
        *_over_time(cues["loudness_cues"], (2, 2, 2), 64),
        *_over_time(cues["roughness_cues"], (2,), 48),
        *_over_time(cues["fluctuation_cues"], (), 32),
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
