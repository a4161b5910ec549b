"""From a trained network to a checked int8 model file."""

import contextlib
import hashlib
import io
import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras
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
from dinwatch_convert.training.rating_scale import RatingScale
from dinwatch_convert.training.trained import NETWORK_FILE, read_record, split_clips

log = logging.getLogger(__name__)

_CALIBRATION_CLIPS = 200
_VALIDATION_CLIPS = 500
_UNITS = {
    "annoyance": "0-10",
    "psychoacoustic_annoyance": "au",
    "loudness_sone": "sone",
    "sharpness_acum": "acum",
    "roughness_asper": "asper",
    "fluctuation_vacil": "vacil",
}


def convert(trained: Path, out: Path, dataset: Path | None, name: str, max_error: float, jobs: int) -> None:
    record = read_record(trained)
    if not (trained / NETWORK_FILE).exists():
        raise UserError(f"the run in {trained} has not finished; repeat `dinwatch train` to resume it")
    if record.plan.features != auditory.NAME:
        raise UserError(f"{trained} was trained on the features {record.plan.features!r}; train it again")
    training, validation = split_clips(dataset or Path(record.plan.dataset))
    examples = load_examples(validation[:_VALIDATION_CLIPS], jobs)
    whole = _whole_model(keras.saving.load_model(trained / NETWORK_FILE), record.scale)
    flatbuffer = _quantised(whole, load_examples(training[:_CALIBRATION_CLIPS], jobs))

    in_int8 = _outputs(runtime()[1](model_content=flatbuffer).get_signature_runner(), examples)
    cost = _mean_errors(in_int8, _outputs(whole.score, examples))
    log.info("int8 against float: %s", ", ".join(f"{key} {error:.2%}" for key, error in cost.items()))
    if cost[worst := max(cost, key=cost.__getitem__)] > max_error:
        raise UserError(
            f"quantising moves {worst} by {cost[worst]:.2%}, over the limit of {max_error:.2%}; "
            "train for longer, or raise --max-error-percent"
        )
    exact = net.summaries(examples.traces, examples.features["missing_s"])
    errors = _mean_errors(in_int8, {key: np.reshape(v, (-1, 2)).mean(axis=1) for key, v in exact.items()})
    description = Description(
        format=MODEL_FORMAT,
        version=f"{name}-{hashlib.sha256(flatbuffer).hexdigest()[:8]}",
        features=auditory.NAME,
        outputs={key: unit for key, unit in _UNITS.items() if key in in_int8},
        level_range_db=LEVELS_DB,
        training_data=record.training_data,
        measured_error={
            f"{key}: mean relative error on validation clips": round(e, 4) for key, e in errors.items()
        }
        | {f"{key}: mean relative change from quantising": round(e, 4) for key, e in cost.items()},
    )
    with replacing(out) as file:
        file.write(described(flatbuffer, description))
    log.info("wrote %s, version %s, %d kB", out, description.version, out.stat().st_size // 1000)


def _whole_model(network: keras.Model, scale: RatingScale | None) -> Any:
    """Both channels' features to the reading's predicted fields."""

    def score(**features: Any) -> dict[str, Any]:
        channels = net.summaries(net.traces(network, features), features["missing_s"])
        values = {name: tf.reduce_mean(value, keepdims=True) for name, value in channels.items()}
        if scale:
            laeq_db = (
                10 / np.log(10) * tf.math.log(tf.reduce_mean(tf.exp(features["laeq_db"] * (np.log(10) / 10))))
            )
            values["annoyance"] = 10 * tf.sigmoid(scale.logit(values["loudness_sone"], laeq_db, tf.math.log))
        return values

    module = tf.Module()
    module.weights = [variable.value for variable in network.variables]
    inputs = {name: tf.TensorSpec((2, *shape), name=name) for name, shape in auditory.SHAPES.items()}
    module.score = tf.function(score).get_concrete_function(**inputs)
    return module


def _quantised(whole: Any, calibration: Examples) -> bytes:
    """The convolutions go to int8. The rest stays float: 256 steps would cost loudness over 1 %."""
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        tf.saved_model.save(whole, folder, signatures=whole.score)
        in_float = tf.lite.TFLiteConverter.from_saved_model(folder).convert()
        operators = {op["op_name"] for op in runtime()[1](model_content=in_float)._get_ops_details()}
        converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: _pairs(calibration)
        options = tf.lite.experimental.QuantizationDebugOptions(
            denylisted_ops=sorted(operators - {"CONV_2D", "DELEGATE"})
        )
        debugger = tf.lite.experimental.QuantizationDebugger(
            converter=converter, debug_dataset=converter.representative_dataset, debug_options=options
        )
        return bytes(debugger.get_nondebug_quantized_model())


def _pairs(examples: Examples) -> Iterator[dict[str, Floats]]:
    return (examples.take(slice(row, row + 2)).features for row in range(0, examples.size, 2))


def _outputs(score: Any, examples: Examples) -> dict[str, Floats]:
    results = [score(**features) for features in _pairs(examples)]
    return {name: np.concatenate([result[name] for result in results]) for name in results[0]}


def _mean_errors(predicted: dict[str, Floats], exact: dict[str, Floats]) -> dict[str, float]:
    return {
        name: float(np.mean(relative_error(name, predicted[name], exact[name]))) for name in sorted(exact)
    }
