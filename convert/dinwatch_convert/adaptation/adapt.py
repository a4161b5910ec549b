"""From a jury to a model file and a report."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dinwatch.core.errors import UserError
from dinwatch.core.features import FEATURE_SETS, auditory
from dinwatch.core.hearing.core_loudness import SoundField
from dinwatch.core.units import Floats
from dinwatch_convert.adaptation.adapter import DIRECT, Adapter
from dinwatch_convert.adaptation.auditory_methods import AuditoryAdapter
from dinwatch_convert.adaptation.comparison import Comparison, compare, labels_without
from dinwatch_convert.adaptation.jury import Jury
from dinwatch_convert.adaptation.paper_methods import PaperAdapter
from dinwatch_convert.adaptation.rated_clips import RatedClips, load_rated_clips
from dinwatch_convert.adaptation.report import Report
from dinwatch_convert.dataset.mixing import LEVELS_DB, random_clip
from dinwatch_convert.listening.clips import MORE_SOURCES
from dinwatch_convert.parallel import parallel_map
from dinwatch_convert.training import agreement
from dinwatch_convert.training import network as net
from dinwatch_convert.training.architectures import paper_architecture
from dinwatch_convert.training.examples import Examples, joined
from dinwatch_convert.training.learner import Effort
from dinwatch_convert.training.plot import plot_curves
from dinwatch_convert.training.run_folder import AUDITORY, SHIPPED, load_networks, read_record
from dinwatch_convert.training.tflite import Converted, Graph, convert_graph

_SYNTHETIC_CLIPS = 60  # keep the int8 ranges wide, however alike the rated clips are
_CHECKED_WINDOWS = 100  # at most
_MAX_QUANTISING_ERROR = 0.02
_RANGE_MARGIN_DB = 5


@dataclass(frozen=True)
class Adapting:
    architecture: str
    base: Path | None
    out: Path
    name: str
    credit: str
    sound_field: SoundField
    folds: int
    tested_folds: int | None
    effort: Effort
    jobs: int

    def run(self, jury: Jury) -> Report:
        is_rated = np.isfinite(jury.ratings)
        if (sources := len({clip.source for clip in jury.clips[: is_rated.sum()]})) < 2:
            raise UserError(
                f"all clips are of one source, so none can be left out to test on; {MORE_SOURCES}"
            )
        if not np.ptp(jury.ratings[is_rated]):
            raise UserError("every clip has the same rating, so there is nothing to learn")
        rated, adapter, feature_names = self._prepared(jury)
        unadapted, folds = self._unadapted(rated), min(self.folds, sources)
        comparison = compare(rated, unadapted, adapter, folds, min(self.tested_folds or folds, folds))
        chosen = comparison.best(adapter.choices)
        graph = adapter.fitted(chosen, labels_without(rated, unadapted, np.empty(0, int))).graph
        converted = self._converted(graph, {name: rated.features[name] for name in feature_names})

        laeq_db = unadapted["laeq_db"][is_rated]
        level_range_db = (
            max(LEVELS_DB[0], round(laeq_db.min()) - _RANGE_MARGIN_DB),
            min(LEVELS_DB[1], round(laeq_db.max()) + _RANGE_MARGIN_DB),
        )
        fitted_on = f"{rated.field} of {is_rated.sum()} clips ({self.credit})"
        if not is_rated.all():
            fitted_on += f" and {np.sum(~is_rated)} model-labelled clips"
        error = float(comparison.errors(chosen).mean())
        version = converted.write(
            self.out,
            self.name,
            level_range_db,
            [fitted_on, *self._inherited_data(graph, chosen)],
            {f"{rated.field}: mean absolute error in cross-validation": error},
        )
        shutil.rmtree(self._beside("checkpoints"), ignore_errors=True)
        if comparison.curves:
            plot_curves(comparison.curves, self._beside("curves.png"))
        report = Report(
            version,
            self.architecture,
            fitted_on,
            sources,
            folds,
            len(comparison.ratings),
            agreement.by_predictor(comparison.predictions, comparison.ratings),
            agreement.by_interval(comparison.predictions, comparison.ratings),
            chosen,
            *_verdict(comparison, chosen, adapter.methods, self.effort.seed),
            level_range_db,
            converted.change,
            self._beside("curves.png").name if comparison.curves else None,
        )
        self._beside("report.md").write_text(report.text(), encoding="utf-8")
        return report

    @property
    def _auditory_base(self) -> Path:
        return self.base if self.base and self.architecture == AUDITORY else SHIPPED

    def _beside(self, ending: str) -> Path:
        return self.out.with_name(f"{self.out.stem}-{ending}")

    def _prepared(self, jury: Jury) -> tuple[RatedClips, Adapter, tuple[str, ...]]:
        """The last is the features that the model file takes."""
        wanted = {auditory.NAME: tuple(auditory.SHAPES)}
        if self.architecture == AUDITORY:
            rated = load_rated_clips(jury, wanted, self.sound_field, self.jobs)
            return rated, AuditoryAdapter(rated, self._auditory_base, self.effort), wanted[auditory.NAME]
        paper = paper_architecture(self.architecture)
        rated = load_rated_clips(
            jury, wanted | {paper.feature_set: paper.feature_names}, self.sound_field, self.jobs
        )
        adapter = PaperAdapter(rated, self.architecture, self.base, self.effort, self._beside("checkpoints"))
        return rated, adapter, paper.feature_names

    def _unadapted(self, rated: RatedClips) -> dict[str, Floats]:
        network, scale = load_networks(self._auditory_base)[0], read_record(self._auditory_base).scale
        values = net.values_by_window(network, rated.features, scale)
        return {name: rated.by_clip(by_window) for name, by_window in values.items()}

    def _converted(self, graph: Graph, features: dict[str, Floats]) -> Converted:
        windows = Examples(features, {})
        windows = windows.take(np.s_[:: 1 + windows.size // _CHECKED_WINDOWS])
        if graph.precision == "int8":
            work = [(number,) for number in range(_SYNTHETIC_CLIPS)]
            windows = joined([windows, *parallel_map(_synthetic_window, work, self.jobs, "int8 ranges")])
        return convert_graph(graph, windows, windows, _MAX_QUANTISING_ERROR)

    def _inherited_data(self, graph: Graph, method: str) -> list[str]:
        if graph.feature_set == auditory.NAME:
            return read_record(self._auditory_base).training_data
        return read_record(self.base).training_data if self.base and method != DIRECT else []


def _verdict(comparison: Comparison, chosen: str, methods: tuple[str, ...], seed: int) -> tuple[bool, str]:
    """Against the best predictor that needs no new model."""
    rival = comparison.best(tuple(name for name in comparison.predictions if name not in methods))
    low, high = comparison.gain_interval(chosen, rival, seed)
    figures = (
        f"the mean absolute error is {comparison.errors(chosen).mean():.2f}, against "
        f"{comparison.errors(rival).mean():.2f} for the best simpler predictor ({rival}); "
        f"the 95 % interval of the gain is {low:.2f} to {high:.2f}."
    )
    if low > 0:
        return True, f"Adapting helps: {figures}"
    advice = "Rate more, or more varied, clips before relying on it."
    return False, f"Adapting does not help beyond doubt: {figures} {advice}"


def _synthetic_window(number: int) -> Examples:
    features = FEATURE_SETS[auditory.NAME].of_window(random_clip(np.random.default_rng(number), [])[0])
    return Examples({name: array[None] for name, array in features.items()}, {})
