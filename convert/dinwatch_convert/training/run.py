"""A training run, from a data set to a finished folder."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dinwatch.core.errors import UserError
from dinwatch.core.features import auditory
from dinwatch_convert.dataset.store import Clip, read_contents, split_clips
from dinwatch_convert.training import run_folder
from dinwatch_convert.training.clip_examples import channel_examples, exact_values, window_examples
from dinwatch_convert.training.learner import RANGES, Effort, Learner
from dinwatch_convert.training.plot import plot_curves
from dinwatch_convert.training.pretraining import train_network, train_timbre
from dinwatch_convert.training.rating_scale import RatingScale

log = logging.getLogger(__name__)

PRETRAINED_FIELD = "psychoacoustic_annoyance"

_EPOCHS = 40
_TIMBRE_EPOCHS = 16  # at most; after that it learns single recordings


@dataclass(frozen=True)
class Run:
    dataset: Path
    out: Path
    most_clips: int | None
    effort: Effort
    jobs: int

    def train_auditory(self, scale: RatingScale | None, scale_credit: str) -> None:
        training, validation = self._limited(*split_clips(self.dataset))
        epochs, seed = self.effort.epochs or _EPOCHS, self.effort.seed
        kinds = sorted({kind for clip in training for shares in clip.sources() for kind in shares})
        plan = self._plan(run_folder.AUDITORY, auditory.NAME, training, epochs)
        data = self._credits(training, [f"0-10 scale: {scale_credit}"] if scale else [])
        run_folder.start_or_resume(self.out, run_folder.Record(1, plan, scale, kinds, data))
        examples = [channel_examples(clips, kinds, self.jobs) for clips in (training, validation)]
        network = train_network(examples[0], examples[1], epochs, seed, self.out / "checkpoints")
        network.save(self.out / run_folder.NETWORK_FILE)
        timbre = train_timbre(
            examples[0], examples[1], min(epochs, _TIMBRE_EPOCHS), seed, self.out / "timbre-checkpoints"
        )
        timbre.save(self.out / run_folder.TIMBRE_FILE)

    def train_paper(self, name: str) -> None:
        """On psychoacoustic annoyance, as the road-noise paper pre-trains."""
        learner = Learner(name, PRETRAINED_FIELD, self.effort)
        architecture = learner.architecture
        training, validation = self._limited(*clips_in_range(self.dataset))
        epochs = self.effort.epochs or (architecture.recipe.epochs if architecture.recipe else 0)
        plan = self._plan(name, architecture.feature_set, training, epochs)
        run_folder.start_or_resume(
            self.out, run_folder.Record(1, plan, None, [], self._credits(training, []))
        )
        examples = window_examples(
            [*training, *validation], architecture.feature_set, architecture.feature_names, self.jobs
        )
        inputs, exact = learner.inputs(examples.features), examples.goals[PRETRAINED_FIELD]
        seen, unseen = np.split(np.arange(examples.size), [len(training)])
        curve = learner.fit(inputs, exact, seen, unseen, self.out / "checkpoints")
        run_folder.save_weights(self.out, learner.network.get_weights())
        if len(curve):
            plot_curves({name: curve}, self.out / "learning-curve.png")
        log.info(
            "mean absolute error on %d validation clips: %.2f; that of a constant is %.2f",
            len(unseen),
            np.abs(learner.predict(inputs, unseen) - exact[unseen]).mean(),
            np.abs(np.median(exact[seen]) - exact[unseen]).mean(),
        )

    def _limited(self, training: list[Clip], validation: list[Clip]) -> tuple[list[Clip], list[Clip]]:
        kept = training[: self.most_clips]
        return kept, validation[: 1 + (len(validation) - 1) * len(kept) // len(training)]

    def _plan(self, name: str, feature_set: str, training: list[Clip], epochs: int) -> run_folder.Plan:
        dataset = os.path.relpath(self.dataset, self.out)
        return run_folder.Plan(dataset, len(training), feature_set, epochs, self.effort.seed, name)

    def _credits(self, training: list[Clip], others: list[str]) -> list[str]:
        sources = read_contents(self.dataset).sources
        return [
            f"{len(training)} clips of synthetic sound and {len(sources)} recordings, "
            "with exact psychoacoustics",
            *others,
            *sorted({source.credit for source in sources if source.credit}),
        ]


def clips_in_range(dataset: Path) -> tuple[list[Clip], list[Clip]]:
    """For training and for validation: those within the road-noise paper's range (its Table 2)."""
    highest = RANGES[PRETRAINED_FIELD][1]
    training, validation = (
        [clip for clip in side if exact_values(clip)[PRETRAINED_FIELD] <= highest]
        for side in split_clips(dataset)
    )
    if not (training and validation):
        raise UserError(f"{dataset} has too few clips with an annoyance up to {highest}; make more --clips")
    return training, validation
