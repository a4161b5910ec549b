"""The two protocols: what is asked, in which order, and when a listener must rest."""

import random
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

import msgspec

Protocol = Literal["absolute", "anchored"]

# ISO/TS 15666's numerical scale is labelled at its ends only.
SCALES: dict[Protocol, dict[int, str]] = {
    "absolute": dict.fromkeys(range(11), "") | {0: "not at all", 10: "extremely"},
    "anchored": {
        -3: "much less",
        -2: "less",
        -1: "slightly less",
        0: "equally",
        1: "slightly more",
        2: "more",
        3: "much more",
    },
}
PAUSE_S = 1.5  # between the anchor and the stimulus

_ROUNDS = 3
_REPEATS = 5
_PRACTICE = 3
_ANSWERING_S = 10


class Stimulus(msgspec.Struct):
    name: str
    duration_s: float
    laeq_db: float
    fingerprint: str  # of its file and calibration


class Design(msgspec.Struct):
    """What must stay the same for a test's answers to belong together."""

    protocol: Protocol
    stimuli: list[Stimulus]
    anchor: Stimulus | None
    questions: list[str]
    pa_per_unit: float  # one gain for every sound, which keeps their relative levels


class Trial(NamedTuple):
    stimulus: Stimulus
    is_practice: bool


class Sittings(NamedTuple):
    longest_s: float
    break_s: float


def trials(design: Design, seed: str) -> list[Trial]:
    """Practice from the quietest sound to the loudest, then a random order with no clip twice running."""
    rng, stimuli = random.Random(seed), design.stimuli
    by_level, count = sorted(stimuli, key=lambda stimulus: stimulus.laeq_db), min(_PRACTICE, len(stimuli))
    practice = [by_level[round(step * (len(stimuli) - 1) / (count - 1))] for step in range(count)]
    left = (
        stimuli * _ROUNDS
        if design.protocol == "absolute"
        else stimuli + rng.sample(stimuli, min(_REPEATS, len(stimuli)))
    )
    while True:  # with three of each, about one order in seven will do
        rng.shuffle(left)
        if all(first is not second for first, second in pairwise(left)):
            return [Trial(s, True) for s in practice] + [Trial(s, False) for s in left]


def trial_s(design: Design, stimulus: Stimulus) -> float:
    return stimulus.duration_s + (design.anchor.duration_s + PAUSE_S if design.anchor else 0)


def break_left_s(answered_s: Sequence[float], now_s: float, next_trial_s: float, sittings: Sittings) -> float:
    """How long the listener must rest first. Any pause as long as a break starts a new sitting."""
    if not answered_s:
        return 0
    allowance_s, began_s = next_trial_s + _ANSWERING_S, answered_s[-1]
    for earlier_s in reversed(answered_s):
        if began_s - earlier_s >= sittings.break_s:
            break
        began_s = earlier_s
    # The sitting began one trial before its first answer, and would end one trial from now.
    if now_s - began_s + 2 * allowance_s <= sittings.longest_s:
        return 0
    return max(0, answered_s[-1] + sittings.break_s - now_s)
