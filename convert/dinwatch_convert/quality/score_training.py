"""A grader trained on listeners' scores, with MFCC against GFCC by cross-validation."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from sklearn.model_selection import GroupKFold
from tqdm import tqdm

from dinwatch.core.errors import UserError
from dinwatch.core.features import FEATURE_SETS, cepstra
from dinwatch.core.grader import GRADE, without_padding
from dinwatch.core.markdown import Table
from dinwatch.core.units import SAMPLE_RATE_HZ
from dinwatch.core.windows import file_windows
from dinwatch_convert.parallel import parallel_map
from dinwatch_convert.quality.lstm import GRADES, PRESETS, GradeNetwork
from dinwatch_convert.quality.scored_items import ScoredItems
from dinwatch_convert.training.agreement import CONSTANT, agreement
from dinwatch_convert.training.examples import Examples, joined


@dataclass(frozen=True)
class ScoreTraining:
    """The ends of `scale` become the grades 1 and 5. Errors are reported on the scale."""

    scale: tuple[float, float]
    preset: str
    active_only: bool
    epochs: int | None
    folds: int
    seed: int
    jobs: int

    def run(self, items: ScoredItems, only: cepstra.Kind | None, out: Path, name: str, credit: str) -> Table:
        """Writes the grader of the kind that did best."""
        kinds: list[cepstra.Kind] = [only] if only else ["mfcc", "gfcc"]
        per_grade = (self.scale[1] - self.scale[0]) / (len(GRADES) - 1)
        exact = 1 + (items.scores - self.scale[0]) / per_grade
        if exact.min() < GRADES[0] or exact.max() > GRADES[-1]:
            raise UserError(
                f"the scores run from {items.scores.min():g} to {items.scores.max():g}; give their --scale"
            )
        grades, preset = np.floor(exact + 0.5), PRESETS[self.preset]
        preset = replace(preset, recipe=replace(preset.recipe, epochs=self.epochs or preset.recipe.epochs))
        sets = {kind: cepstra.set_name(kind, self.active_only) for kind in kinds}
        examples = {kind: Examples(self._features(items, sets[kind]), {GRADE: grades}) for kind in kinds}
        chances = {predictor: np.empty((len(grades), len(GRADES))) for predictor in (CONSTANT, *kinds)}
        folds = min(self.folds, len(set(items.groups)))
        for seen, unseen in tqdm(
            GroupKFold(folds).split(grades, groups=items.groups), "cross-validating", folds
        ):
            chances[CONSTANT][unseen] = np.mean(grades[seen, None] == GRADES, axis=0)
            for kind in kinds:
                network = GradeNetwork(preset, examples[kind].take(seen), self.seed)
                chances[kind][unseen] = network.probabilities(examples[kind].take(unseen))
        figures = {
            predictor: {"accuracy": float(np.mean(GRADES[each.argmax(axis=1)] == grades))}
            | agreement(self.scale[0] + per_grade * (each @ GRADES - 1), items.scores, predictor == CONSTANT)
            for predictor, each in chances.items()
        }
        best = min(kinds, key=lambda kind: figures[kind]["rmse"] or 0)
        errors = {
            f"{key} in cross-validation": value for key, value in figures[best].items() if value is not None
        }
        data = [f"scores of {len(grades)} items ({credit})"]
        GradeNetwork(preset, examples[best], self.seed).write(
            out, name, sets[best], examples[best], data, errors
        )
        return [{"predictor": predictor} | row for predictor, row in figures.items()]

    def _features(self, items: ScoredItems, feature_set: str) -> dict[str, np.ndarray]:
        work = [(path, feature_set) for path in items.paths("test")]
        return joined(parallel_map(_first_excerpt, work, self.jobs, "features")).features


def _first_excerpt(path: Path, feature_set: str) -> Examples:
    sound = without_padding(next(file_windows(path)).samples[0])
    if len(sound) < cepstra.SHORTEST_S * SAMPLE_RATE_HZ:
        raise UserError(
            f"{path} begins with under {cepstra.SHORTEST_S:g} s of sound; take it out of the table"
        )
    return Examples(
        {name: array[None] for name, array in FEATURE_SETS[feature_set].compute(sound).items()}, {}
    )
