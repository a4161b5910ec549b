"""From a trained network to a checked int8 model file."""

import contextlib
import hashlib
import io
import logging
import tempfile
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from dinwatch.core.errors import UserError
from dinwatch.core.features import auditory
from dinwatch.core.files import replacing
from dinwatch.core.model import MODEL_FORMAT, Description, described, runtime
from dinwatch.core.units import Floats
from dinwatch_convert.dataset.mixing import LEVELS_DB
from dinwatch_convert.training import network as net
from dinwatch_convert.training.accuracy import relative_error
from dinwatch_convert.training.examples import Examples, load_examples
from dinwatch_convert.training.trained import Trained, load_trained, split_clips

log = logging.getLogger(__name__)

Rate = Callable[
    [net.Tensors, net.Tensors], net.Tensors
]  # from features and the window's values to more outputs

_CALIBRATION_CLIPS = 200
_VALIDATION_CLIPS = 500
_UNITS = {
    "annoyance": "0-10",
    "relative_annoyance": "-3 to 3, against an anchor",
    "psychoacoustic_annoyance": "au",
    "loudness_sone": "sone",
    "sharpness_acum": "acum",
    "roughness_asper": "asper",
    "fluctuation_vacil": "vacil",
}


@dataclass(frozen=True)
class Quantised:
    flatbuffer: bytes
    outputs: dict[str, Floats]  # on the clips that it was checked with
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
            features=auditory.NAME,
            outputs={key: unit for key, unit in _UNITS.items() if key in self.outputs},
            level_range_db=level_range_db,
            training_data=data,
            measured_error={key: round(value, 4) for key, value in errors.items()},
        )
        with replacing(out) as file:
            file.write(described(self.flatbuffer, description))
        log.info("wrote %s, version %s, %d kB", out, description.version, out.stat().st_size // 1000)
        return description.version


def convert(folder: Path, out: Path, dataset: Path | None, name: str, max_error: float, jobs: int) -> None:
    trained = load_trained(folder)
    training, validation = split_clips(dataset or folder / trained.record.plan.dataset)
    examples = load_examples(validation[:_VALIDATION_CLIPS], [], jobs)
    quantised = quantise(trained, load_examples(training[:_CALIBRATION_CLIPS], [], jobs), examples, max_error)
    exact = net.summaries(examples.goals, examples.features["missing_s"])
    errors = _mean_errors(
        quantised.outputs, {key: np.reshape(v, (-1, 2)).mean(axis=1) for key, v in exact.items()}
    )
    measured = {f"{key}: mean relative error on validation clips": error for key, error in errors.items()}
    quantised.write(out, name, LEVELS_DB, trained.record.training_data, measured)


def quantise(
    trained: Trained,
    calibration: Examples,
    check: Examples,
    max_error: float,
    rate: Rate | None = None,
    rate_variables: Sequence[Any] = (),
) -> Quantised:
    """Consecutive rows of the examples are the two channels of a window."""

    def score(**features: Any) -> dict[str, Any]:
        values = net.window_values(trained.network, features)
        if scale := trained.record.scale:
            values["annoyance"] = 10 * tf.sigmoid(
                scale.logit(values["loudness_sone"], values["laeq_db"], tf.math.log)
            )
        values |= rate(features, values) if rate else {}
        return {name: value for name, value in values.items() if name in _UNITS}

    whole = tf.Module()
    whole.weights = [variable.value for variable in (*trained.network.variables, *rate_variables)]
    inputs = {name: tf.TensorSpec((2, *shape), name=name) for name, shape in auditory.SHAPES.items()}
    whole.score = tf.function(score).get_concrete_function(**inputs)
    flatbuffer = _convolutions_in_int8(whole, calibration)
    outputs = _outputs(runtime()[1](model_content=flatbuffer).get_signature_runner(), check)
    change = _mean_errors(outputs, _outputs(whole.score, check))
    log.info("int8 against float: %s", ", ".join(f"{key} {error:.2%}" for key, error in change.items()))
    if not change[worst := max(change, key=change.__getitem__)] <= max_error:
        raise UserError(
            f"quantising moves {worst} by {change[worst]:.2%}, over the limit of {max_error:.2%}; "
            "nothing was written"
        )
    return Quantised(flatbuffer, outputs, change)


def _convolutions_in_int8(whole: Any, calibration: Examples) -> bytes:
    """The rest stays float: 256 steps would cost loudness over 1 %."""
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.redirect_stdout(io.StringIO()),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings(
            "ignore", ".*tf.lite.Interpreter is deprecated"
        )  # said to TensorFlow's own code
        tf.saved_model.save(whole, folder, signatures=whole.score)
        in_float = tf.lite.TFLiteConverter.from_saved_model(folder).convert()
        others = {op["op_name"] for op in runtime()[1](model_content=in_float)._get_ops_details()} - {
            "CONV_2D",
            "DELEGATE",
        }
        converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: (pair.features for pair in calibration.batches(2))
        debugger = tf.lite.experimental.QuantizationDebugger(
            converter=converter,
            debug_dataset=converter.representative_dataset,
            debug_options=tf.lite.experimental.QuantizationDebugOptions(denylisted_ops=sorted(others)),
        )
        return bytes(debugger.get_nondebug_quantized_model())


def _outputs(score: Any, examples: Examples) -> dict[str, Floats]:
    results = [score(**pair.features) for pair in examples.batches(2)]
    return {name: np.concatenate([result[name] for result in results]) for name in results[0]}


def _mean_errors(predicted: dict[str, Floats], exact: dict[str, Floats]) -> dict[str, float]:
    return {
        name: float(np.mean(relative_error(name, predicted[name], exact[name]))) for name in sorted(exact)
    }
