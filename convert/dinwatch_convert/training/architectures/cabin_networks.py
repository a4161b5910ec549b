"""The cabin thesis's deep networks (7.1, 7.2). Each hears one channel, and the two answers are averaged."""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

from dinwatch.core.features import cabin
from dinwatch.core.units import Floats
from dinwatch_convert.training.architectures.architecture import Architecture, in_two_parts
from dinwatch_convert.training.fitting import Optimiser, Recipe


def _stepped(first_rate: float, drop_share: float, **options: float) -> Optimiser:
    """Adam, ten times slower after each such share of the run."""

    def optimiser(steps: int, epochs: int) -> Any:
        schedule = keras.optimizers.schedules.ExponentialDecay(
            first_rate, drop_share * steps * epochs, 0.1, staircase=True
        )
        return keras.optimizers.Adam(schedule, **options)

    return optimiser


def _per_channel(window: Any, summary: Any, decoder: list[Any]) -> keras.Sequential:
    """`summary` has a row for each channel of each window."""
    by_window = ops.reshape(summary, (-1, 2, summary.shape[1]))
    output = [layers.Dense(1, dtype="float32"), layers.GlobalAveragePooling1D(dtype="float32")]
    return in_two_parts(window, by_window, [*decoder, *output])


def _build_cnn() -> keras.Sequential:
    window = keras.Input((2, *cabin.SHAPES["spectrogram"]))
    grid = ops.reshape(window, (-1, *window.shape[2:], 1))
    for layer in (
        layers.Conv2D(32, 3, padding="same"),
        layers.BatchNormalization(momentum=0.9),
        layers.ReLU(),
        # The mean of 16 x 16 at every second point, in three cheaper steps
        layers.AveragePooling2D(2),
        layers.AveragePooling2D((8, 1), 1),
        layers.AveragePooling2D((1, 8), 1),
        layers.Conv2D(8, 3, padding="same"),
        layers.BatchNormalization(momentum=0.9),
        layers.ReLU(),
        layers.Dropout(0.3),
        layers.Flatten(),
        layers.Dense(40, "relu"),
    ):
        grid = layer(grid)
    return _per_channel(window, grid, [layers.Dense(10, "relu")])


def _build_lstm() -> keras.Sequential:
    window = keras.Input((2, *cabin.SHAPES["waveform"]))
    scaled = layers.BatchNormalization(axis=1, center=False, scale=False, epsilon=1e-12, trainable=False)(
        window
    )
    steps = layers.Dropout(0.75)(ops.reshape(scaled, (-1, *window.shape[2:])))
    return _per_channel(window, layers.LSTM(250)(steps), [])


def _set_scale(network: Any, waveform: Floats, _goals: Floats) -> None:
    """By the median clip. The thesis takes the loudest, which leaves next to nothing of one 40 dB below."""
    variance_pa2 = np.median([np.var(window) for window in waveform])
    network.layers[0].layers[1].set_weights([np.zeros(2), np.full(2, variance_pa2)])


CNN = Architecture(
    "cabin thesis: two convolutions and three dense layers on a 227 x 227 spectrogram",
    cabin.NAME,
    "spectrogram",
    _build_cnn,
    recipe=Recipe(_stepped(1e-5, 20 / 60), epochs=60, batch=17),
    transfers=True,
    precision="int8 weights",
    trunk_runs=2,
)
LSTM = Architecture(
    "cabin thesis: an LSTM of 250 units on the signal at 4410 Hz",
    cabin.NAME,
    "waveform",
    _build_lstm,
    _set_scale,
    Recipe(_stepped(3e-3, 125 / 400, global_clipnorm=1), epochs=400, batch=68),
    transfers=True,
    drops_input=True,
    precision="int8 weights",
    trunk_runs=2,
)
