"""One measured figure, beside its target."""

from typing import NamedTuple

import numpy as np

from dinwatch.core.synthesis import primitives, scenes
from dinwatch.core.units import WINDOW_SAMPLES, Floats


class Figure(NamedTuple):
    name: str
    value: float
    at_least: float = -np.inf
    at_most: float = np.inf

    @property
    def met(self) -> bool:
        return self.at_least <= self.value <= self.at_most

    def __str__(self) -> str:
        bounds = {"at least": self.at_least, "at most": self.at_most}
        target = ", ".join(f"{word} {bound:g}" for word, bound in bounds.items() if np.isfinite(bound))
        value = f"{self.value:.3g}" if abs(self.value) < 1000 else f"{self.value:,.0f}"
        return f"| {self.name} | {value} | {target}{'' if self.met else ', MISSED'} |"


def street_pa(seed: int = 2027) -> Floats:
    """A window that nothing was tuned on."""
    street = scenes.street(np.random.default_rng(seed), WINDOW_SAMPLES, ["car", "lorry", "car"])
    return primitives.at_level(street, 70).astype(np.float32)
