"""From a function on tensors to a checked model file, with built-in operators only."""

import contextlib
import hashlib
import io
import logging
import tempfile
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import tensorflow as tf

from dinwatch.core.errors import UserError
from dinwatch.core.files import replacing
from dinwatch.core.model_file import MODEL_FORMAT, OUTPUT_UNITS, Description, described, runtime
from dinwatch.core.units import Floats
from dinwatch_convert.training.accuracy import relative_error
from dinwatch_convert.training.examples import Examples, Tensors

log = logging.getLogger(__name__)

# "int8" is for whole convolutions; the rest stays float, since 256 steps would cost loudness over 1 %.
Precision = Literal["int8", "int8 weights", "float"]


class Graph(NamedTuple):
    """`score` turns one window's features, each (audio channel, ...), into outputs by name."""

    score: Callable[[Tensors], Tensors]
    variables: Sequence[Any]
    feature_set: str
    precision: Precision


@dataclass(frozen=True)
class Converted:
    flatbuffer: bytes
    feature_set: str
    outputs: dict[str, Floats]  # on the windows that it was checked with
    change: dict[str, float]  # mean and relative, against float

    def write(
        self,
        out: Path,
        name: str,
        level_range_db: tuple[float, float],
        data: list[str],
        errors: dict[str, float],
    ) -> str:
        """Returns the model's version."""
        errors = errors | {
            f"{key}: mean relative change from quantising": value for key, value in self.change.items()
        }
        description = Description(
            format=MODEL_FORMAT,
            version=f"{name}-{hashlib.sha256(self.flatbuffer).hexdigest()[:8]}",
            features=self.feature_set,
            outputs={key: unit for key, unit in OUTPUT_UNITS.items() if key in self.outputs},
            level_range_db=level_range_db,
            training_data=data,
            measured_error={key: round(value, 4) for key, value in errors.items()},
        )
        out.parent.mkdir(parents=True, exist_ok=True)
        with replacing(out) as file:
            file.write(described(self.flatbuffer, description))
        log.info("wrote %s, version %s, %d kB", out, description.version, out.stat().st_size // 1000)
        return description.version


def convert_graph(graph: Graph, calibration: Examples, check: Examples, max_error: float) -> Converted:
    """The examples are windows, with just those features that the graph takes."""

    def score(**features: Any) -> dict[str, Any]:
        return {name: value for name, value in graph.score(features).items() if name in OUTPUT_UNITS}

    whole = tf.Module()
    whole.weights = [variable.value for variable in graph.variables]
    inputs = {name: tf.TensorSpec(array.shape[1:], name=name) for name, array in check.features.items()}
    whole.score = tf.function(score, autograph=False).get_concrete_function(**inputs)
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.redirect_stdout(io.StringIO()),
        warnings.catch_warnings(),
    ):
        # Said to TensorFlow's own code
        warnings.filterwarnings("ignore", ".*tf.lite.Interpreter is deprecated")
        tf.saved_model.save(whole, folder, signatures=whole.score)
        flatbuffer = _flatbuffer(folder, graph.precision, calibration)
    outputs = _outputs(runtime()[1](model_content=flatbuffer).get_signature_runner(), check)
    change = mean_errors(outputs, _outputs(whole.score, check))
    changes = ", ".join(f"{key} {error:.2%}" for key, error in change.items())
    log.info("the file (%s) against the network: %s", graph.precision, changes)
    if not change[worst := max(change, key=change.__getitem__)] <= max_error:
        raise UserError(
            f"quantising moves {worst} by {change[worst]:.2%}, over the limit of {max_error:.2%}; "
            "nothing was written"
        )
    return Converted(flatbuffer, graph.feature_set, outputs, change)


def _flatbuffer(saved_model: str, precision: Precision, calibration: Examples) -> bytes:
    converter = tf.lite.TFLiteConverter.from_saved_model(saved_model)
    if precision == "int8 weights":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter._experimental_disable_per_channel_quantization_for_dense_layers = True  # for tflite-runtime
    flatbuffer = bytes(converter.convert())
    if precision != "int8":
        return flatbuffer
    operators = {op["op_name"] for op in runtime()[1](model_content=flatbuffer)._get_ops_details()}
    converter = tf.lite.TFLiteConverter.from_saved_model(saved_model)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: (
        calibration.take(row).features for row in range(calibration.size)
    )
    options = tf.lite.experimental.QuantizationDebugOptions(
        denylisted_ops=sorted(operators - {"CONV_2D", "DELEGATE"})
    )
    debugger = tf.lite.experimental.QuantizationDebugger(
        converter=converter, debug_dataset=converter.representative_dataset, debug_options=options
    )
    return bytes(debugger.get_nondebug_quantized_model())


def _outputs(score: Any, windows: Examples) -> dict[str, Floats]:
    results = [score(**windows.take(row).features) for row in range(windows.size)]
    return {name: np.concatenate([result[name] for result in results]) for name in results[0]}


def mean_errors(predicted: dict[str, Floats], exact: dict[str, Floats]) -> dict[str, float]:
    """Relative, of the fields that both have."""
    return {
        name: float(np.mean(relative_error(name, predicted[name], exact[name])))
        for name in sorted(predicted.keys() & exact.keys())
    }
