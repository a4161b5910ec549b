"""Model inputs. Training and the node both call these, so the two cannot drift apart.

A model file names the set it was trained on. Any change to a set's values needs a new name.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, get_args

import numpy as np

from dinwatch.core.features import auditory, cabin, cepstra, fault_cues, spectrum
from dinwatch.core.hearing.core_loudness import SoundField
from dinwatch.core.units import Floats

Compute = Callable[[Floats], dict[str, Floats]]


class FeatureSet(NamedTuple):
    """`compute` turns one channel in pascals, `shortest_s` to 8 s long, into arrays of these shapes."""

    compute: Compute
    shapes: dict[str, tuple[int, ...]]
    shortest_s: float = auditory.SHORTEST_S
    compute_diffuse: Compute | None = None  # for a diffuse sound field, where the set models the ear

    def heard_in(self, sound_field: SoundField) -> "FeatureSet":
        return (
            self._replace(compute=self.compute_diffuse or self.compute) if sound_field == "diffuse" else self
        )

    def of_window(self, pressure_pa: Floats) -> dict[str, Floats]:
        """With a first axis of two channels. One channel stands for both."""
        channels = [self.compute(channel) for channel in pressure_pa]
        return {name: np.stack([channels[0][name], channels[-1][name]]) for name in self.shapes}


FEATURE_SETS = {
    auditory.NAME: FeatureSet(
        auditory.features, auditory.SHAPES, compute_diffuse=partial(auditory.features, field="diffuse")
    ),
    spectrum.NAME: FeatureSet(spectrum.features, spectrum.SHAPES),
    cabin.NAME: FeatureSet(cabin.features, cabin.SHAPES),
    fault_cues.NAME: FeatureSet(fault_cues.features, fault_cues.SHAPES, cepstra.SHORTEST_S),
    **{
        cepstra.set_name(kind, active_only): FeatureSet(
            partial(cepstra.features, kind, active_only), cepstra.SHAPES, cepstra.SHORTEST_S
        )
        for kind in get_args(cepstra.Kind)
        for active_only in (False, True)
    },
}
