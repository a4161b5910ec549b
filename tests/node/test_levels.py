import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dinwatch.core.errors import UserError
from dinwatch.core.levels import LevelMeter
from dinwatch.core.response import ResponseCorrection, read_response
from dinwatch.core.units import level_db
from dinwatch.core.weighting import WeightingFilter
from tests.rig.common import shared
from tests.rig.sound import RATE, leq_db, measure, noise, tone


def table(name):
    with shared(f"standards/iec61672_1/{name}").open() as file:
        return list(csv.DictReader(file))


def test_a_and_c_weightings_are_within_class_1():
    for row in table("frequency_weighting.csv"):
        weighted = WeightingFilter()(tone(float(row["exact_hz"]), 90, 6).astype(np.float32))
        for signal, column in zip(weighted, ("a_db", "c_db"), strict=True):
            deviation_db = leq_db(signal[RATE:]) - 90 - float(row[column])
            assert float(row["class1_lower_db"]) <= deviation_db <= float(row["class1_upper_db"]), row
            assert abs(deviation_db) < (0.2 if float(row["exact_hz"]) < 17_000 else 0.6), row


@pytest.mark.parametrize("start_s", [0, 0.0613, 3.99977, 7.5, 7.9495, 7.9996, 8])
def test_tone_bursts_are_within_class_1_wherever_they_fall(start_s):
    steady_db = measure(tone(4000, 90, 8))[0].laeq_db
    for row in [row for row in table("toneburst_4khz.csv") if row["time_weighting"] == "F"]:
        burst, first, sound = (
            tone(4000, 90, float(row["burst_s"])),
            round(start_s * RATE),
            noise(25, 16, 1)[0],
        )
        sound[first : first + len(burst)] += burst
        windows = measure(sound)
        deviation_db = max(w.lafmax_db for w in windows) - steady_db - float(row["max_minus_steady_db"])
        assert float(row["class1_lower_db"]) <= deviation_db <= float(row["class1_upper_db"]), row
        assert abs(deviation_db) < 0.2
        exposure_db = 10 * np.log10(sum(8 * 10 ** (w.laeq_db / 10) for w in windows))
        assert exposure_db == pytest.approx(steady_db + 10 * np.log10(float(row["burst_s"])), abs=0.15)


def test_every_level_of_a_known_sound():
    left = np.concatenate([tone(1000, 60, 6), tone(1000, 80, 2)])
    (m,) = measure([left, left / 2])
    mean_db = 10 * np.log10(1.25 / 2)
    assert m.laeq_1s_db == pytest.approx([60 + mean_db] * 6 + [80 + mean_db] * 2, abs=0.06)
    assert m.laeq_db == pytest.approx(10 * np.log10((6e6 + 2e8) / 8) + mean_db, abs=0.02)
    assert (m.laf90_db, m.laf10_db, m.lafmax_db) == pytest.approx((60 + mean_db, 80 + mean_db, 80), abs=0.03)
    assert m.lcpeak_db == pytest.approx(83.01, abs=0.3)


@given(st.integers(1, 999))
def test_where_the_sound_is_cut_changes_nothing(cut_ms):
    sound = np.cumsum(noise(50, 2, 1)[0]).astype(np.float32)
    meter = LevelMeter()
    parts = [meter(part).fast_pa2 for part in np.split(sound, [RATE + 48 * cut_ms])]
    assert level_db(np.concatenate(parts)) == pytest.approx(level_db(LevelMeter()(sound).fast_pa2), abs=0.01)


def test_third_octaves_are_optional_and_hold_the_tones():
    sound = tone(31.6, 80, 8) + tone(1000, 60, 8) + tone(15_849, 50, 8)
    bands = measure(sound, third_octaves=True)[0].third_octave_db
    assert len(bands) == 31 and [bands[2], bands[17], bands[29]] == pytest.approx([80, 60, 50], abs=0.1)
    assert not measure(sound)[0].third_octave_db


RESPONSE = '"Sens Factor =-1.2dB, SERNO: 7001"\n20\t-5.5\n200\t-5.5\n1000\t0.5\n4000\t3.5\n20000\t3.5\n'


@pytest.mark.parametrize(("hz", "gain_db"), [(50, 6), (1000, 0), (8000, -3)])
def test_the_makers_response_is_taken_out(tmp_path, hz, gain_db):
    (tmp_path / "mic.txt").write_text(RESPONSE)
    corrected = measure(
        tone(hz, 80, 16), corrections=[ResponseCorrection(*read_response(tmp_path / "mic.txt"))]
    )[1]
    plain = measure(tone(hz, 80, 16))[1]
    assert corrected.laeq_db - plain.laeq_db == pytest.approx(gain_db, abs=0.1)
    assert corrected.lcpeak_db - plain.lcpeak_db == pytest.approx(
        gain_db, abs=0.2
    )  # no click between windows


@pytest.mark.parametrize(
    "content",
    [
        RESPONSE.encode("utf-16"),
        RESPONSE.replace("-", "\N{MINUS SIGN}").encode(),
        RESPONSE.replace("\t", ",").replace("\n", ",0\r\n").encode("utf-8-sig"),
        RESPONSE.replace("\t", ", ").encode(),
        RESPONSE.replace(".", ",").replace("\t", ";").encode(),
        ("* Hz dB µ\n\n" + RESPONSE.replace("\t", "   ")).encode("latin-1"),
    ],
)
def test_response_files_as_makers_save_them(tmp_path, content):
    (tmp_path / "mic.txt").write_bytes(content)
    assert read_response(tmp_path / "mic.txt")[1].tolist() == [-5.5, -5.5, 0.5, 3.5, 3.5]


@pytest.mark.parametrize(
    ("text", "message"), [("hello", "expected lines"), ("900 1\n1.000 2\n", "line 2: frequencies must rise")]
)
def test_unclear_response_files_are_refused(tmp_path, text, message):
    (tmp_path / "mic.txt").write_text(text)
    with pytest.raises(UserError, match=message):
        read_response(tmp_path / "mic.txt")
