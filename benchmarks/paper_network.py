"""The road-noise paper's network (its Table 3) in int8, with random weights: the yardstick for cost."""

import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

SHAPE = (1499, 257, 1)


def build() -> keras.Model:
    inputs = [keras.Input(SHAPE, batch_size=1) for _ in range(2)]
    branches = []
    for spectrum in inputs:
        x = keras.layers.Conv2D(8, 1)(spectrum)
        for width in (32, 64, 32, 8):
            for _ in range(2):
                x = keras.layers.LeakyReLU()(keras.layers.Conv2D(width, 3, padding="same")(x))
            x = keras.layers.MaxPool2D()(x)
        branches.append(x)
    x = keras.layers.Concatenate()(branches)
    for width in (16, 8, 1):
        x = keras.layers.Conv2D(width, 3, padding="same")(x)
    x = keras.layers.LeakyReLU()(keras.layers.Dense(1)(keras.layers.Reshape((93, 16))(x)))
    return keras.Model(inputs, keras.layers.Dense(1)(keras.layers.Flatten()(x)))


def main(out: Path) -> None:
    network = build()
    assert network.count_params() == 198_928, network.count_params()
    converter = tf.lite.TFLiteConverter.from_keras_model(network)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    spectra = np.random.default_rng(0).random((2, 1, *SHAPE), dtype=np.float32)
    converter.representative_dataset = lambda: [list(spectra)]
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    out.write_bytes(converter.convert())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
