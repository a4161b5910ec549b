"""The road-noise paper's network wholly in int8, with random weights: its cheapest form, the yardstick."""

import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

from dinwatch_convert.training.architectures import PAPERS


def main(out: Path) -> None:
    network = PAPERS["dual-branch"].build()
    converter = tf.lite.TFLiteConverter.from_keras_model(network)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    spectra = np.random.default_rng(0).random((1, *network.input_shape[1:]), dtype=np.float32)
    converter.representative_dataset = lambda: [[spectra]]
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = tf.int8
    out.write_bytes(converter.convert())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
