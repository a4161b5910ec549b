"""The road-noise paper's three ways of fitting a jury (4.2.2), for any of the papers' architectures."""

from pathlib import Path

import joblib
import numpy as np
from sklearn.model_selection import GroupShuffleSplit

from dinwatch.core.units import Floats
from dinwatch_convert.adaptation.adapter import DIRECT, FINE, TOTAL, Fitted
from dinwatch_convert.adaptation.rated_clips import RatedClips
from dinwatch_convert.training.learner import Effort, Learner
from dinwatch_convert.training.run_folder import load_weights

_VALIDATION_SHARE = 0.1  # of the sources, for stopping early; the paper has 70 of 739 clips


class PaperAdapter:
    """Without a `base`, there is only direct training. Slow fits resume from under `checkpoints`."""

    def __init__(
        self, rated: RatedClips, name: str, base: Path | None, effort: Effort, checkpoints: Path
    ) -> None:
        self._rated, self._name, self._effort, self._checkpoints = rated, name, effort, checkpoints
        learner = Learner(name, rated.field, effort)
        self._inputs = learner.inputs(rated.features)
        self._weights = load_weights(base) if base and learner.architecture.transfers else None
        self.methods: tuple[str, ...] = (DIRECT, TOTAL, FINE) if self._weights else (DIRECT,)
        self.choices: tuple[str, ...] = self.methods

    def fitted(self, method: str, labels: Floats) -> Fitted:
        weights = None if method == DIRECT else self._weights
        learner = Learner(self._name, self._rated.field, self._effort, weights)
        by_window, recipe = labels[self._rated.clip_of_window], learner.architecture.recipe
        training, validation = np.flatnonzero(np.isfinite(by_window)), np.empty(0, int)
        if recipe and recipe.patience:
            training, validation = self._split(training)
        checkpoints = None
        if learner.architecture.transfers and method != FINE:
            sample = self._inputs.reshape(len(self._inputs), -1)[:, :100]
            checkpoints = self._checkpoints / joblib.hash((self._name, labels, sample, self._effort, weights))
        curve = learner.fit(self._inputs, by_window, training, validation, checkpoints, method == FINE)
        return Fitted(lambda windows: learner.predict(self._inputs, windows), curve, learner.graph())

    def _split(self, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        clips = self._rated.clip_of_window[windows]
        sources = self._rated.sources[clips]
        splitter = GroupShuffleSplit(1, test_size=_VALIDATION_SHARE, random_state=self._effort.seed)
        training, validation = next(
            splitter.split(windows, groups=sources if len(set(sources)) > 1 else clips)
        )
        return windows[training], windows[validation]
