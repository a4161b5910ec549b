"""What adapting needs of an architecture."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from dinwatch.core.units import Floats
from dinwatch_convert.training.tflite import Graph

DIRECT, TOTAL, FINE = "direct training", "total-tuning", "fine-tuning"


class Fitted(NamedTuple):
    predict: Callable[[np.ndarray], Floats]  # a rating for each of these windows
    curve: Floats  # (epoch, 2): the error in training and in validation
    graph: Graph


class Adapter(Protocol):
    methods: tuple[str, ...]
    choices: tuple[str, ...]  # the methods whose result may be written

    def fitted(self, method: str, labels: Floats) -> Fitted:
        """`labels` are by clip, and NaN for those that it must not learn from."""
