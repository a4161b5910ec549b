"""The ways of fitting a jury, and their comparison by grouped cross-validation."""

from collections.abc import Callable
from dataclasses import dataclass

import keras
import numpy as np
import scipy.stats
from sklearn.model_selection import GroupKFold
from tqdm import tqdm

from dinwatch.core.markdown import Table
from dinwatch.core.units import Floats
from dinwatch_convert.adaptation.rated_clips import BOUNDS, RatedClips
from dinwatch_convert.adaptation.rater import Rater, metric_inputs
from dinwatch_convert.training import network as net
from dinwatch_convert.training.examples import Examples
from dinwatch_convert.training.trained import Trained


@dataclass(frozen=True)
class Method:
    pretrained: bool
    epochs: int  # of tuning every weight, after the output layer has been fitted
    peak_rate: float = 0


METHODS = {
    "direct training": Method(pretrained=False, epochs=30, peak_rate=1e-3),
    "total-tuning": Method(pretrained=True, epochs=20, peak_rate=3e-4),
    "fine-tuning": Method(pretrained=True, epochs=0),
}


class Adaptation:
    """Direct training has the same networks and procedure, but nothing learnt beforehand."""

    def __init__(self, rated: RatedClips, base: Trained, seed: int) -> None:
        self._rated, self._base, self._seed = rated, base, seed
        self.windows = Examples(rated.features, {})
        self._values = {True: self._window_values(base.network), False: self._window_values(net.build())}

    def fitted(self, method: Method, clips: np.ndarray) -> Rater:
        keras.utils.set_random_seed(self._seed)
        network = keras.models.clone_model(self._base.timbre)
        if method.pretrained:
            network.set_weights(self._base.timbre.get_weights())
        rater, rows = Rater(network, BOUNDS[self._rated.field]), np.isin(self._rated.clip_of_window, clips)
        features, ratings = (
            self._features(method).take(rows).features,
            self._rated.ratings[self._rated.clip_of_window[rows]],
        )
        rater.fit_output(features, ratings)
        if method.epochs:
            rater.fit_all(features, ratings, method.epochs, method.peak_rate, self._seed)
        return rater

    def laeq_db(self) -> Floats:
        return self._by_clip(self._values[True]["laeq_db"])

    def compare(self, folds: int) -> tuple[Table, dict[str, Floats]]:
        """A row for each predictor, and each one's absolute error on every clip."""
        ratings, laeq_db = self._rated.ratings, self.laeq_db()
        predictors: dict[str, Callable[[np.ndarray], Floats]] = {
            "constant": lambda seen: np.full(len(ratings), ratings[seen].mean()),
            "LAeq": lambda seen: np.polyval(np.polyfit(laeq_db[seen], ratings[seen], 1), laeq_db),
        }
        if scale := self._base.record.scale:
            values = self._values[True]
            shipped = self._by_clip(
                10 * scipy.special.expit(scale.logit(values["loudness_sone"], values["laeq_db"]))
            )
            if self._rated.field == "annoyance":
                predictors["unadapted"] = lambda _: shipped
            predictors["unadapted, rescaled"] = lambda seen: np.polyval(
                np.polyfit(shipped[seen], ratings[seen], 1), shipped
            )
        for name, method in METHODS.items():
            predictors[name] = lambda seen, method=method: self._predicted(method, seen)  # type: ignore[misc]
        predicted = {name: np.empty(len(ratings)) for name in predictors}
        splits = GroupKFold(folds).split(ratings, groups=self._rated.sources)
        for seen, unseen in tqdm(splits, "cross-validating", folds):
            for name, predictor in predictors.items():
                predicted[name][unseen] = predictor(seen)[unseen]
        errors = {name: np.abs(values - ratings) for name, values in predicted.items()}
        return [
            {"predictor": name, "mae": float(errors[name].mean())}
            | _correlations(name, predicted[name], ratings)
            for name in predicted
        ], errors

    def _predicted(self, method: Method, seen: np.ndarray) -> Floats:
        rater = self.fitted(method, seen)
        return self._by_clip(
            np.concatenate([rater(part.features) for part in self._features(method).batches(64)])
        )

    def _features(self, method: Method) -> Examples:
        values = self._values[method.pretrained]
        cues = {name: self._rated.features[name] for name in self._base.timbre.input}
        return Examples(cues | {"metrics": metric_inputs(values, values["laeq_db"]).numpy()}, {})

    def _window_values(self, network: keras.Model) -> dict[str, Floats]:
        parts = [
            net.window_values(
                network, {name: array.reshape(-1, *array.shape[2:]) for name, array in part.features.items()}
            )
            for part in self.windows.batches(32)
        ]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _by_clip(self, by_window: Floats) -> Floats:
        clips = self._rated.clip_of_window
        return np.asarray(np.bincount(clips, by_window) / np.bincount(clips))


def _correlations(name: str, predicted: Floats, ratings: Floats) -> dict[str, float | None]:
    if name == "constant" or not np.ptp(predicted):
        return {"pearson": None, "spearman": None}
    return {
        "pearson": float(scipy.stats.pearsonr(predicted, ratings)[0]),
        "spearman": float(scipy.stats.spearmanr(predicted, ratings)[0]),
    }
