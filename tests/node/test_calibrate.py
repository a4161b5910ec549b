import numpy as np
import pytest

from tests.rig import sound
from tests.rig.node import replay


def on_each_in_turn(path, left_db, right_db, seconds=8, modulation=0.0):
    """A calibrator moved from one microphone to the other, with a little crosstalk."""
    swell = 1 + modulation * np.sin(np.linspace(0, 20, seconds * sound.RATE))
    left, right = (sound.tone(1000, db, seconds) * swell for db in (left_db, right_db))
    both = np.concatenate([[left, left / 100], [right / 100, right]], axis=1)
    return sound.write(path, both + sound.noise(40, 2 * seconds))


def test_each_channel_is_calibrated_logged_used_and_can_be_forgotten(tmp_path, broker, node):
    seen, daemon = broker.subscribe(), node(audio=replay(on_each_in_turn(tmp_path / "a.wav", 95.5, 113)))
    lines = daemon.command("calibrate").stdout.splitlines()
    assert "input 1: full scale 118.5 dB from 94 dB, drift +1.50 dB" in lines[0]
    assert "input 2: full scale 121.0 dB from 114 dB, drift -1.00 dB" in lines[1]
    daemon.start().finish()
    assert [(r["laeq_db"], r["valid"]) for r in seen.wait_for(2)] == [(94, 0), (114, 0)]
    assert (
        seen.wait_for_health(calibration="measured", full_scale_db=[118.5, 121])["calibration_age_days"] == 0
    )
    daemon.command("calibrate", "--forget")
    assert len(daemon.command("calibrate", "--log").stdout.splitlines()) == 4
    assert "120.0 dB (typed in) and 120.0 dB (typed in)" in daemon.command("check").stdout


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"left_db": 94, "modulation": 0.05}, "unsteady"),
        ({"left_db": 10}, "no 1 kHz tone"),
        ({"left_db": 104}, "give --level-db"),
        ({"left_db": 120.1}, "clips"),
    ],
)
def test_a_doubtful_tone_is_refused_and_nothing_is_saved(tmp_path, node, settings, message):
    daemon = node(audio=replay(on_each_in_turn(tmp_path / "a.wav", right_db=94, **settings)))
    assert message in daemon.command("calibrate", "--channels", 1, status=2).stderr
    assert daemon.command("calibrate", "--log").stdout == ""


def test_beside_the_running_daemon_whose_windows_do_not_count(tmp_path, microphone, broker, node):
    seen = broker.subscribe()
    daemon = node(env=microphone.plug_in().env, audio={"device": "rigmic"}).start()
    seen.wait_for_health(microphone="running")
    # Far from 94 dB by the typed calibration, so only the command can tell the daemon what this is
    microphone.play(sound.write(tmp_path / "a.wav", [sound.tone(1000, 84, 60), sound.noise(60, 60)[0]]))
    assert "full scale 130.0 dB" in daemon.command("calibrate", "--channels", 1, "--level-db", 94).stdout
    seen.wait_for_health(full_scale_db=[130, 120])
    readings = seen.wait_for(len(seen.json()) + 1)
    assert readings[-1]["lafmax_db"] == pytest.approx(94, abs=0.5)
    assert all("calibrator" in r["flags"] and not r["valid"] for r in readings)
    daemon.stop()
