"""A model against the exact metrics, both through the node's pipeline."""

import functools
import hashlib
import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dinwatch.core.errors import UserError
from dinwatch.core.files import replacing
from dinwatch.core.hearing.core_loudness import SoundField
from dinwatch.core.markdown import Table
from dinwatch.core.model import Model
from dinwatch.core.pipeline import Pipeline
from dinwatch.core.reading import PREDICTED_FIELDS
from dinwatch.core.synthesis.primitives import at_level
from dinwatch.core.units import Floats, level_db
from dinwatch.core.windows import Window, file_windows
from dinwatch_convert.dataset.corpus import Recording
from dinwatch_convert.parallel import parallel_map
from dinwatch_convert.psychoacoustics.scorer import ExactScorer

log = logging.getLogger(__name__)

_PA = "psychoacoustic_annoyance"
_IN_PERCENT = {_PA: "pa_percent", "loudness_sone": "loudness_percent"}
_PA_LIMIT = 100  # the range of the paper whose absolute error is the yardstick
_PASCALS_FULL_SCALE_DB = float(level_db(0.5))  # at which a sample of 1 is 1 Pa
# Added to the size of values that are often near 0; a rating counts against its whole scale, roughly.
_FLOORS = {"roughness_asper": 0.3, "fluctuation_vacil": 0.5, "annoyance": 5, "relative_annoyance": 6}
_WORST_COUNT = 8
_model = functools.cache(Model)


@dataclass(frozen=True)
class Setting:
    levels_db: Sequence[float]
    model: Path | None
    sound_field: SoundField
    cache: Path | None


@dataclass(frozen=True)
class Trial:
    name: str
    category: str
    start_s: float
    level_db: float
    exact: dict[str, float]
    predicted: dict[str, float]


def relative_error(name: str, predicted: Any, exact: Any) -> Any:
    """For arrays or tensors."""
    return abs(predicted - exact) / (exact + _FLOORS.get(name, 0.01))


def run_trials(recordings: Sequence[Recording], setting: Setting, jobs: int) -> list[Trial]:
    if _PA not in _model(setting.model, setting.sound_field).outputs:
        raise UserError(
            f"{setting.model} gives only a rating, which has no exact value; evaluate it with --jury"
        )
    if setting.cache:
        setting.cache.mkdir(parents=True, exist_ok=True)
    work = [(recording, setting) for recording in recordings]
    trials = [trial for some in parallel_map(_recording_trials, work, jobs, "evaluating") for trial in some]
    if not trials:
        raise UserError("no recording holds 2 s of sound")
    return trials


def _recording_trials(recording: Recording, setting: Setting) -> list[Trial]:
    trials, model = [], _model(setting.model, setting.sound_field)
    try:
        for window in file_windows(recording.path):
            if window.duration_s < model.shortest_s or not np.ptp(window.samples):
                continue
            for db in setting.levels_db:
                scaled = Window(at_level(window.samples, db).astype(np.float32), 0)
                result = Pipeline(model, [_PASCALS_FULL_SCALE_DB]).measure(scaled)
                if "model_fault" in result.measurement.flags:
                    raise RuntimeError(f"the model failed on {recording.name} at {db} dB")
                if result.scores:
                    exact = _exact(scaled, setting)
                    trials.append(
                        Trial(recording.name, recording.category, window.offset_s, db, exact, result.scores)
                    )
    except UserError as error:
        log.warning("left out the rest of %s", error)
    return trials


def _exact(window: Window, setting: Setting) -> dict[str, float]:
    name = f"{setting.sound_field}-{hashlib.sha256(window.samples.tobytes()).hexdigest()[:32]}.json"
    kept = setting.cache / name if setting.cache else None
    if kept and kept.exists():
        return dict(json.loads(kept.read_text()))
    scores = Pipeline(ExactScorer(setting.sound_field), [_PASCALS_FULL_SCALE_DB]).measure(window).scores
    if kept:
        with replacing(kept) as file:
            file.write(json.dumps(scores).encode())
    return scores


def fields(trials: Sequence[Trial]) -> list[str]:
    """Those that the model predicts and that have an exact value."""
    return [name for name in PREDICTED_FIELDS if name in trials[0].predicted and name in trials[0].exact]


def columns(trials: Sequence[Trial], name: str) -> tuple[Floats, Floats]:
    """Predicted and exact."""
    return np.array([t.predicted[name] for t in trials]), np.array([t.exact[name] for t in trials])


def summarise(trials: Sequence[Trial]) -> dict[str, Table]:
    worst = sorted(trials, key=lambda t: relative_error(_PA, t.predicted[_PA], t.exact[_PA]), reverse=True)
    return {
        "overall": _grouped(trials, "set", lambda _: "all"),
        "by field": [_against_constant(name, *columns(trials, name)) for name in fields(trials)],
        "by level": _grouped(trials, "laeq_db", lambda trial: trial.level_db),
        "by category": _grouped(trials, "category", lambda trial: trial.category),
        "worst": [
            {"file": t.name, "category": t.category, "start_s": t.start_s, "laeq_db": t.level_db}
            | {"exact_pa": t.exact[_PA], "predicted_pa": t.predicted[_PA]}
            for t in worst[:_WORST_COUNT]
        ],
    }


def _against_constant(name: str, predicted: Floats, exact: Floats) -> dict[str, Any]:
    return {
        "field": name,
        "mean": float(exact.mean()),
        "mae": float(np.abs(predicted - exact).mean()),
        "mae_of_best_constant": float(np.abs(np.median(exact) - exact).mean()),
        "largest_error": float(np.abs(predicted - exact).max()),
    }


def _grouped(trials: Sequence[Trial], title: str, key: Callable[[Trial], Any]) -> Table:
    table = []
    for value in sorted({key(trial) for trial in trials}):
        group = [trial for trial in trials if key(trial) == value]
        row = {title: value, "windows": len(group)}
        for name in fields(trials):
            predicted, exact = columns(group, name)
            error = np.abs(predicted - exact)
            if name == _PA:
                in_range = error[exact <= _PA_LIMIT]
                row["pa_mae_up_to_100"] = float(in_range.mean()) if len(in_range) else None
            if name in _IN_PERCENT:
                row[_IN_PERCENT[name]] = float(100 * np.mean(error / np.maximum(exact, 1e-4)))
            else:
                row[f"{name}_mae"] = float(error.mean())
        table.append(row)
    return table
