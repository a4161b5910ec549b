import time

import msgspec
import numpy as np
import pytest

from dinwatch.service.deadline import DeadlineScorer
from tests.rig.sound import PA_PER_UNIT, RATE, LevelsOnly, measure, noise, tone


@pytest.mark.parametrize("value", [0, 0.3, -1])
def test_failure_05_silence_gives_a_fault_no_score_and_valid_json(value, model):
    (m,) = measure(np.full((2, 8 * RATE), value * PA_PER_UNIT), model)
    assert (m.flags, m.valid, m.annoyance, m.laeq_db, m.lcpeak_db) == (["silence"], 0, None, None, None)
    assert msgspec.json.decode(msgspec.json.encode(m), type=type(m)) == m


@pytest.mark.parametrize("channel", [0, 1])
@pytest.mark.parametrize("fault", [0, PA_PER_UNIT, noise(20, 13, 1, seed=5)], ids=["zero", "stuck", "hiss"])
def test_failure_07_a_channel_that_dies_mid_window_costs_no_level(channel, fault, model):
    sound = noise(70, 24)
    healthy = measure(sound, model)
    sound[channel, 11 * RATE :] = fault
    for index, (m, before) in enumerate(zip(measure(sound, model), healthy, strict=True)):
        assert (m.flags, m.valid) == (["dead_channel"] if index else [], 1)
        assert m.laeq_db == pytest.approx(before.laeq_db, abs=0.1)
        assert m.psychoacoustic_annoyance == pytest.approx(before.psychoacoustic_annoyance, rel=0.01)


def test_a_channel_at_its_own_noise_is_dead_but_an_unequal_one_is_not():
    assert measure([noise(55, 8)[0], noise(32, 8)[1]], noise_floor_db=30)[0].flags == ["dead_channel"]
    assert measure([noise(80, 8)[0], noise(55, 8)[1]], noise_floor_db=30)[0].flags == []


def test_clipping_is_flagged_in_its_own_window_and_still_counts():
    sound = noise(70, 24)
    sound[1, 9 * RATE] = -PA_PER_UNIT
    assert [(m.flags, m.valid) for m in measure(sound)] == [([], 1), (["clipped"], 1), ([], 1)]


@pytest.mark.parametrize(
    ("db", "floor_db", "flags"),
    [
        (38, 29, ["near_noise_floor"]),
        (45, 29, []),
        (25, None, ["out_of_range"]),
        (105, None, ["out_of_range"]),
    ],
)
def test_levels_at_the_edges_are_flagged(db, floor_db, flags, model):
    assert measure(noise(db, 8), model, noise_floor_db=floor_db)[0].flags == flags


@pytest.mark.parametrize("db", [94, 114])
@pytest.mark.parametrize(("on_s", "off_s"), [(9, 14), (7.8, 16.2)])
def test_a_calibrator_never_counts_even_when_nobody_said_so(db, on_s, off_s):
    sound = noise(55, 32)
    sound[0, round(on_s * RATE) : round(off_s * RATE)] = tone(1003, db, off_s - on_s)
    windows = measure(sound)
    assert max(m.laeq_db for m in windows if m.valid) < 56
    assert "calibrator" in windows[1].flags and "dead_channel" not in windows[1].flags and windows[3].valid


@pytest.mark.parametrize("sound", [tone(1000, 80, 8), tone(1200, 94, 8), tone(1000, 94, 8) + noise(88, 8)])
def test_other_loud_tones_count(sound):
    assert measure(sound)[0].valid


class Behaving(LevelsOnly):
    def __init__(self, score):
        self.score = score


@pytest.mark.parametrize(
    "score", [lambda _: 1 / 0, lambda _: {"annoyance": float("nan")}, lambda _: {"annoyance": 11}]
)
def test_a_model_fault_never_removes_the_levels(score):
    (m,) = measure(tone(1000, 70, 8), DeadlineScorer(Behaving(score)))
    assert (m.flags, m.annoyance, m.laeq_db, m.valid) == (["model_fault"], None, 70, 1)


def test_failure_09_a_slow_model_costs_flagged_skips_and_holds_one_window():
    calls, stuck = [], [True]

    def score(pressure_pa):
        calls.append(1)
        while stuck:
            time.sleep(0.01)
        return {"annoyance": 5}

    scorer = DeadlineScorer(Behaving(score), deadline_s=1)
    assert [(m.flags, m.laeq_db) for m in measure(tone(1000, 70, 80), scorer)] == [
        (["model_skipped"], 70)
    ] * 10
    assert len(calls) == 1 and scorer.busy_s >= 1
    stuck.clear()
    while scorer.busy_s:
        time.sleep(0.01)
    assert measure(tone(1000, 70, 8), scorer)[0].annoyance == 5
