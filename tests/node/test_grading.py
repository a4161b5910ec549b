import numpy as np
import pytest

from dinwatch.core.pipeline import Pipeline
from dinwatch.core.synthesis import scenes
from dinwatch.core.windows import Window
from dinwatch.service.grading import GradeWatch
from tests.rig.node import replay
from tests.rig.sound import PA_PER_UNIT, RATE, LevelsOnly, noise, tone, write

QUARTER_HOUR = 120  # windows


@pytest.fixture(scope="module")
def street_pa():
    return scenes.street(np.random.default_rng(30), 8 * RATE, ["car", "lorry"]) + noise(30, 8)


@pytest.fixture(scope="module")
def humming_pa(street_pa):
    hum = sum(tone(50 * order, 94 - 4 * order, 8) for order in range(1, 6))
    return street_pa + np.outer([0, 1], hum)


def watch_for(watch, pressure_pa, windows):
    window = Window(np.float32(pressure_pa / PA_PER_UNIT), 0)
    result = Pipeline(LevelsOnly(), [120]).measure(window)
    for _ in range(windows):
        watch.add(window, result)
    return watch


def test_only_a_lasting_low_grade_is_a_fault_and_it_clears(street_pa, humming_pa):
    watch = watch_for(GradeWatch(True), street_pa, QUARTER_HOUR - 1)
    assert watch.grade is None
    assert watch_for(watch, humming_pa, 40).grade > 4 and not watch.is_fault
    assert watch_for(watch, humming_pa, 40).is_fault
    assert not watch_for(watch, street_pa, QUARTER_HOUR).is_fault


def test_a_calibrator_a_quiet_night_a_dead_channel_and_the_switch_give_no_low_grade(street_pa, humming_pa):
    assert watch_for(GradeWatch(True), np.stack([tone(1000, 94, 8)] * 2), QUARTER_HOUR).grade is None
    assert watch_for(GradeWatch(True), street_pa * [[1], [0]] + noise(0, 8), QUARTER_HOUR).grade > 4
    assert watch_for(GradeWatch(True), noise(35, 8), QUARTER_HOUR).grade is None
    assert watch_for(GradeWatch(False), humming_pa, QUARTER_HOUR).grade is None


def test_a_node_reports_a_humming_microphone(broker, node, humming_pa, tmp_path):
    seen, sound = broker.subscribe(), write(tmp_path / "hum.wav", humming_pa, subtype="PCM_24")
    node(audio=replay(sound, loop=True)).start()
    health = seen.wait_for_health(faults=["microphone_degraded"])
    assert health["microphone_grade"] < 2.5 and health["readings"] >= QUARTER_HOUR
