"""Simulated listeners, for trying the chain where there is no audio with people's ratings."""

from collections.abc import Mapping, Sequence

import numpy as np

# What the simulated jury adds for a kind of source, beyond anything in psychoacoustic annoyance
PREFERENCES = {
    **dict.fromkeys(("horn", "siren", "alarm", "motorcycle", "chainsaw"), 1.5),
    **dict.fromkeys(("birds", "rain", "wind", "water", "thunder", "insects"), -1.5),
}
_BIAS, _TASTE, _NOISE = (
    0.7,
    0.5,
    0.45,
)  # standard deviations: of a listener, of a listener's clip, of a rating


def true_rating(psychoacoustic_annoyance: float, kinds: Sequence[str]) -> float:
    """5 at a PA of 25, 1.4 more for each doubling, and the strongest preference among the clip's sources."""
    preference = max((PREFERENCES.get(kind, 0) for kind in kinds), key=abs, default=0)
    return float(np.clip(5 + 1.4 * np.log2(psychoacoustic_annoyance / 25) + preference, 0, 10))


def simulated_ratings(
    truth: Mapping[str, float], careful: int, careless: int, seed: int
) -> list[tuple[str, str, int]]:
    """Listener, clip and rating, three times each. The careless answer at random half of the time."""
    rng, rows = np.random.default_rng(seed), []
    for number in range(careful + careless):
        name = f"simulated-{'careful' if number < careful else 'careless'}-{number + 1}"
        bias = rng.normal(0, _BIAS)
        for clip, value in truth.items():
            ratings = np.clip(
                np.round(value + bias + rng.normal(0, _TASTE) + rng.normal(0, _NOISE, 3)), 0, 10
            )
            if number >= careful:
                ratings = np.where(rng.random(3) < 0.5, rng.integers(0, 11, 3), ratings)
            rows += [(name, clip, int(rating)) for rating in ratings]
    return rows
