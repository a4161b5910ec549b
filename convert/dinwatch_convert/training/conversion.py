"""From a training run's folder to a model file."""

from pathlib import Path

from dinwatch.core.features import auditory
from dinwatch_convert.dataset.mixing import LEVELS_DB
from dinwatch_convert.dataset.store import split_clips
from dinwatch_convert.training import network as net
from dinwatch_convert.training.clip_examples import window_examples
from dinwatch_convert.training.learner import Effort, Learner
from dinwatch_convert.training.run import PRETRAINED_FIELD, clips_in_range
from dinwatch_convert.training.run_folder import AUDITORY, load_networks, load_weights, read_record
from dinwatch_convert.training.tflite import Graph, convert_graph, mean_errors

_CALIBRATION_CLIPS = 200
_VALIDATION_CLIPS, _PAPER_VALIDATION_CLIPS = 500, 100  # the papers' networks are far slower


def convert(folder: Path, out: Path, dataset: Path | None, name: str, max_error: float, jobs: int) -> None:
    record = read_record(folder)
    dataset = dataset or folder / record.plan.dataset
    if record.plan.architecture == AUDITORY:
        network, _ = load_networks(folder)
        graph = Graph(
            lambda features: net.reading_values(network, record.scale, features),
            network.variables,
            auditory.NAME,
            "int8",
        )
        training, validation = split_clips(dataset)
        names, validation = tuple(auditory.SHAPES), validation[:_VALIDATION_CLIPS]
    else:
        learner = Learner(record.plan.architecture, PRETRAINED_FIELD, Effort(), load_weights(folder))
        graph, (training, validation) = learner.graph(), clips_in_range(dataset)
        names, validation = learner.architecture.feature_names, validation[:_PAPER_VALIDATION_CLIPS]
    check = calibration = window_examples(validation, graph.feature_set, names, jobs)
    if graph.precision == "int8":
        calibration = window_examples(training[:_CALIBRATION_CLIPS], graph.feature_set, names, jobs)
    converted = convert_graph(graph, calibration, check, max_error)
    measured = {
        f"{key}: mean relative error on validation clips": error
        for key, error in mean_errors(converted.outputs, check.goals).items()
    }
    converted.write(out, name, LEVELS_DB, record.training_data, measured)
