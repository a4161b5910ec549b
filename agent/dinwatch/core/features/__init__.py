"""Model inputs. Training and the node both call these, so the two cannot drift apart.

A model file names the set it was trained on. Any change to a set's values needs a new name.
"""

from collections.abc import Callable
from typing import NamedTuple

from dinwatch.core.features import auditory
from dinwatch.core.units import Floats


class FeatureSet(NamedTuple):
    """`compute` turns one channel in pascals, `shortest_s` to 8 s long, into arrays of these shapes."""

    compute: Callable[[Floats], dict[str, Floats]]
    shapes: dict[str, tuple[int, ...]]
    shortest_s: float


FEATURE_SETS = {auditory.NAME: FeatureSet(auditory.features, auditory.SHAPES, auditory.SHORTEST_S)}
