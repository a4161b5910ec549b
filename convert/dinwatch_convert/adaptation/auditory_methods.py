"""The three ways of fitting dinwatch's own network to a jury."""

from pathlib import Path

import keras
import numpy as np

from dinwatch.core.features import auditory
from dinwatch.core.units import Floats
from dinwatch_convert.adaptation.adapter import DIRECT, FINE, TOTAL, Fitted
from dinwatch_convert.adaptation.rated_clips import RatedClips
from dinwatch_convert.adaptation.rater import Rater, metric_inputs
from dinwatch_convert.listening.mean_ratings import BOUNDS
from dinwatch_convert.training import network as net
from dinwatch_convert.training.examples import Examples, Tensors
from dinwatch_convert.training.fitting import Recipe, annealed
from dinwatch_convert.training.learner import Effort
from dinwatch_convert.training.run_folder import load_networks, read_record
from dinwatch_convert.training.tflite import Graph

# Peak rate and epochs of tuning every weight, after the output layer has been fitted
_TUNING = {DIRECT: (1e-3, 30), TOTAL: (3e-4, 20)}


class AuditoryAdapter:
    """Direct training has the same networks and procedure, but nothing learnt beforehand. It is only there
    to be compared with, since its metrics are not the ones that the file computes.
    """

    methods: tuple[str, ...] = (DIRECT, TOTAL, FINE)
    choices: tuple[str, ...] = (TOTAL, FINE)

    def __init__(self, rated: RatedClips, base: Path, effort: Effort) -> None:
        self._rated, self._effort, self._scale = rated, effort, read_record(base).scale
        self._network, self._timbre = load_networks(base)
        cues = {name: rated.features[name] for name in self._timbre.input}
        self._inputs = {
            is_pretrained: Examples(
                cues | {"metrics": metric_inputs(net.values_by_window(network, rated.features)).numpy()}, {}
            )
            for is_pretrained, network in ((True, self._network), (False, net.build()))
        }

    def fitted(self, method: str, labels: Floats) -> Fitted:
        keras.utils.set_random_seed(self._effort.seed)
        timbre = keras.models.clone_model(self._timbre)
        if method != DIRECT:
            timbre.set_weights(self._timbre.get_weights())
        rater, inputs = Rater(timbre, BOUNDS[self._rated.field]), self._inputs[method != DIRECT]
        by_window = labels[self._rated.clip_of_window]
        seen = np.flatnonzero(np.isfinite(by_window))
        features = inputs.take(seen).features
        curve: Floats = np.empty((0, 2))
        rater.fit_output(features, by_window[seen])
        if method in _TUNING:
            peak_rate, epochs = _TUNING[method]
            recipe = Recipe(annealed(peak_rate), self._effort.epochs or epochs)
            curve = rater.fit_all(features, by_window[seen], recipe, self._effort.seed)

        def predict(windows: np.ndarray) -> Floats:
            return np.concatenate([rater(part.features) for part in inputs.take(windows).batches(64)])

        def score(channels: Tensors) -> Tensors:
            values = net.reading_values(self._network, self._scale, channels)
            cues = {name: channels[name][None] for name in timbre.input}
            return values | {self._rated.field: rater(cues | {"metrics": metric_inputs(values)})}

        variables = [*self._network.variables, *rater.variables]
        return Fitted(predict, curve, Graph(score, variables, auditory.NAME, "int8"))
