"""The road-noise paper's network (its Table 3) and its training (3.2)."""

from typing import Any

import keras
from keras import layers

from dinwatch.core.features import spectrum
from dinwatch_convert.training.architectures.architecture import Architecture, in_two_parts
from dinwatch_convert.training.fitting import Recipe

LEAK = 0.01  # not stated in the paper; the usual slope
_FIRST_RATE, _LAST_RATE = 1e-3, 1e-7


def _optimiser(steps: int, epochs: int) -> Any:
    return keras.optimizers.Adam(
        keras.optimizers.schedules.CosineDecay(_FIRST_RATE, steps * epochs, _LAST_RATE / _FIRST_RATE)
    )


RECIPE = Recipe(_optimiser, epochs=100, batch=5, patience=10)


def _branch(amplitude: Any) -> Any:
    grid = layers.Conv2D(8, 1)(amplitude[..., None])
    for width in (32, 64, 32, 8):
        for _ in range(2):
            grid = layers.LeakyReLU(LEAK)(layers.Conv2D(width, 3, padding="same")(grid))
        grid = layers.MaxPool2D()(grid)
    return grid


def _build() -> keras.Sequential:
    amplitude = keras.Input((2, *spectrum.SHAPES["amplitude"]))
    grid = layers.Concatenate()([_branch(amplitude[:, channel]) for channel in range(2)])
    for width in (16, 8, 1):
        grid = layers.Conv2D(width, 3, padding="same")(grid)
    decoder = [
        layers.Dense(1, dtype="float32"),
        layers.LeakyReLU(LEAK, dtype="float32"),
        layers.Flatten(dtype="float32"),
        layers.Dense(1, dtype="float32"),
    ]
    return in_two_parts(amplitude, grid[..., 0], decoder)


# It stays in float: a linear spectrum spans far more than the 48 dB that 8 bits hold.
DUAL_BRANCH = Architecture(
    "road-noise paper: two unshared convolution branches on the amplitude spectrum",
    spectrum.NAME,
    "amplitude",
    _build,
    recipe=RECIPE,
    transfers=True,
)
