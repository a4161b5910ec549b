"""From rated clips to a model file and a report."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dinwatch.core.errors import UserError
from dinwatch.core.features import auditory
from dinwatch.core.markdown import Table, markdown
from dinwatch.core.units import Floats
from dinwatch_convert.adaptation.methods import METHODS, Adaptation
from dinwatch_convert.adaptation.rated_clips import RatedClips
from dinwatch_convert.adaptation.rater import metric_inputs
from dinwatch_convert.dataset.mixing import LEVELS_DB, random_clip
from dinwatch_convert.parallel import parallel_map
from dinwatch_convert.training import conversion
from dinwatch_convert.training.examples import Examples
from dinwatch_convert.training.network import Tensors
from dinwatch_convert.training.trained import SHIPPED, load_trained

_SYNTHETIC_CLIPS = 60  # keep the int8 ranges wide, however alike the rated clips are
_MAX_QUANTISING_ERROR = 0.02
_RANGE_MARGIN_DB = 5
_RESAMPLES = 2000


@dataclass
class Report:
    model: str
    ratings: str
    sources: int
    folds: int
    comparison: Table
    chosen: str
    helps: bool
    verdict: str
    level_range_db: tuple[float, float]
    quantising_change: dict[str, float]

    def text(self) -> str:
        changes = [
            {"output": name, "mean_change_percent": 100 * change}
            for name, change in self.quantising_change.items()
        ]
        return (
            f"# Model {self.model}\n\nFitted on {self.ratings}, from {self.sources} sources, "
            f"by {self.chosen}.\n\n{self.verdict}\n\n"
            f"Readings outside {self.level_range_db[0]:.0f} to {self.level_range_db[1]:.0f} dB(A) will be "
            "flagged out_of_range.\n\n"
            + markdown(
                {
                    f"{self.folds}-fold cross-validation, grouped by source": self.comparison,
                    "int8 against float": changes,
                }
            )
            + "\n"
        )


def adapt(
    rated: RatedClips,
    credit: str,
    base_folder: Path | None,
    out: Path,
    name: str,
    folds: int,
    seed: int,
    jobs: int,
) -> Report:
    if (sources := len(set(rated.sources))) < 2:
        raise UserError(
            "all clips come from one source, so nothing can be left out to test on; add other recordings"
        )
    if not np.ptp(rated.ratings):
        raise UserError("every clip has the same rating, so there is nothing to learn")
    base, folds = load_trained(base_folder or SHIPPED), min(folds, sources)
    adaptation = Adaptation(rated, base, seed)
    comparison, errors = adaptation.compare(folds)
    # Direct training is there to be compared with: its metrics are not the ones that the file computes.
    chosen = min((m for m in METHODS if METHODS[m].pretrained), key=lambda method: errors[method].mean())
    helps, verdict = _verdict(chosen, errors, rated.sources, seed)
    rater = adaptation.fitted(METHODS[chosen], np.arange(len(rated.ratings)))

    def rate(features: Tensors, values: Tensors) -> Tensors:
        cues = {key: features[key][None] for key in base.timbre.input}
        return {rated.field: rater(cues | {"metrics": metric_inputs(values, values["laeq_db"])})}

    own = {
        key: array[:: 1 + len(array) // 100].reshape(-1, *array.shape[2:])
        for key, array in rated.features.items()
    }
    synthetic = list(
        parallel_map(_synthetic_features, [(n,) for n in range(_SYNTHETIC_CLIPS)], jobs, "int8 ranges")
    )
    examples = Examples(
        {key: np.concatenate([own[key], *(clip[key] for clip in synthetic)]) for key in own}, {}
    )
    quantised = conversion.quantise(base, examples, examples, _MAX_QUANTISING_ERROR, rate, rater.variables)
    laeq_db = adaptation.laeq_db()
    level_range_db = (
        max(LEVELS_DB[0], round(laeq_db.min()) - _RANGE_MARGIN_DB),
        min(LEVELS_DB[1], round(laeq_db.max()) + _RANGE_MARGIN_DB),
    )
    measured = {f"{rated.field}: mean absolute error in cross-validation": float(errors[chosen].mean())}
    fitted_on = f"{rated.field} of {len(rated.ratings)} clips ({credit})"
    version = quantised.write(out, name, level_range_db, [fitted_on, *base.record.training_data], measured)
    return Report(
        version,
        fitted_on,
        sources,
        folds,
        comparison,
        chosen,
        helps,
        verdict,
        level_range_db,
        quantised.change,
    )


def _verdict(chosen: str, errors: dict[str, Floats], sources: list[str], seed: int) -> tuple[bool, str]:
    """Against the best predictor that needs no new model, with an interval from resampling the sources."""
    rival = min(errors.keys() - METHODS.keys(), key=lambda name: errors[name].mean())
    groups = np.unique(sources, return_inverse=True)[1]
    gains, sizes = np.bincount(groups, errors[rival] - errors[chosen]), np.bincount(groups)
    draws = np.random.default_rng(seed).integers(len(sizes), size=(_RESAMPLES, len(sizes)))
    low, high = np.percentile(gains[draws].sum(axis=1) / sizes[draws].sum(axis=1), [2.5, 97.5])
    figures = (
        f"the mean absolute error is {errors[chosen].mean():.2f}, "
        f"against {errors[rival].mean():.2f} for the best "
        f"simpler predictor ({rival}); the 95 % interval of the gain is {low:.2f} to {high:.2f}."
    )
    if low > 0:
        return True, f"Adapting helps: {figures}"
    return (
        False,
        f"Adapting does not help beyond doubt: {figures} Rate more, or more varied, "
        "clips before relying on it.",
    )


def _synthetic_features(number: int) -> dict[str, Floats]:
    channels = [auditory.features(channel) for channel in random_clip(np.random.default_rng(number), [])[0]]
    return {name: np.array([channel[name] for channel in channels]) for name in auditory.SHAPES}
