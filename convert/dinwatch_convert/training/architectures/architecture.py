"""What training, conversion and adapting need to know of one of the papers' models."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras

from dinwatch.core.features import FEATURE_SETS
from dinwatch.core.units import Floats
from dinwatch_convert.training.fitting import Recipe
from dinwatch_convert.training.tflite import Precision

METRICS = "metrics"  # the input of those that read loudness and sharpness from the auditory network


@dataclass(frozen=True)
class Architecture:
    """`build` gives a trunk and a decoder in sequence, from a window's `input` to a value of about 0 to 1.

    A new network is first given to `solve`, with its inputs and goals, and then trained by `recipe`.
    """

    summary: str
    feature_set: str
    input: str
    build: Callable[[], keras.Sequential]
    solve: Callable[[Any, Floats, Floats], None] | None = None
    recipe: Recipe | None = None
    transfers: bool = False  # whether pre-trained weights are a starting point for ratings
    drops_input: bool = False  # whether dropout makes its input louder in training than in use
    precision: Precision = "float"
    trunk_runs: int = 1  # for a window: 2 if it hears one channel at a time

    @property
    def feature_names(self) -> tuple[str, ...]:
        return tuple(FEATURE_SETS[self.feature_set].shapes) if self.input == METRICS else (self.input,)


def in_two_parts(inputs: Any, summary: Any, decoder: list[Any]) -> keras.Sequential:
    """`summary` is the trunk's output. Fine-tuning changes only the decoder's layers."""
    parts = keras.Model(inputs, summary), keras.Sequential([keras.Input(summary.shape[1:]), *decoder])
    return keras.Sequential([keras.Input(inputs.shape[1:]), *parts])
