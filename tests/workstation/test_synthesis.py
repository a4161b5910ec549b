import numpy as np
import pytest

from dinwatch.core.synthesis import primitives, scenes
from tests.rig.sound import RATE, leq_db, measure, tone


def peak_hz(signal):
    return np.argmax(np.abs(np.fft.rfft(signal * np.hanning(len(signal)), 10 * RATE))) / 10


def test_a_passing_source_has_the_doppler_shift_of_its_speed():
    heard = scenes.passing(tone(1000, 100, 10), 20, closest_s=4, distance_m=2, microphone_height_m=0.4)[0]
    assert peak_hz(heard[:RATE]) == pytest.approx(1000 / (1 - 20 / 343), abs=0.5)
    assert peak_hz(heard[-RATE:]) == pytest.approx(1000 / (1 + 20 / 343), abs=0.5)


def test_level_falls_by_6_db_with_each_doubling_of_distance():
    levels = [leq_db(scenes.passing(tone(200, 100, 3), 0, 0, m, 0.4, ground_reflection=0)) for m in (10, 20)]
    assert levels == pytest.approx([80, 73.98], abs=0.05)


def test_propellers_out_of_step_beat():
    def swing_db(beat_hz):
        cabin = scenes.propeller_cabin(np.random.default_rng(0), 8 * RATE, beat_hz)[0]
        return np.ptp([leq_db(part) for part in cabin.reshape(-1, RATE // 8)])

    assert swing_db(1) > 4 > swing_db(0)


@pytest.mark.parametrize("kind", scenes.TRAFFIC)
def test_each_vehicle_stands_out_and_can_be_set_to_a_level(kind):
    street = scenes.street(np.random.default_rng(1), 8 * RATE, [kind])
    assert (
        measure(scenes.street(np.random.default_rng(1), 8 * RATE, []))[0].laeq_db + 3
        < measure(street)[0].lafmax_db
        < 110  # a siren at the kerb
    )
    assert measure(primitives.at_level(street, 63))[0].laeq_db == pytest.approx(63, abs=0.1)
