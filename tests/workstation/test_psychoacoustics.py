import csv

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from dinwatch_convert import psychoacoustics as exact
from dinwatch_convert.psychoacoustics import excitation
from tests.rig.common import ROOT, dinwatch, rows, shared
from tests.rig.sound import RATE, at_db, noise, tone, write


def table(name):
    with shared(f"standards/{name}").open() as file:
        return list(csv.DictReader(file))


def columns(name):
    return np.loadtxt(shared(f"standards/iso532_1/{name}"), delimiter=",", skiprows=1).T


def pressure(name, pa_per_unit):
    return soundfile.read(shared(f"standards/{name}"))[0] * float(pa_per_unit)


def assert_within(values, lowest, highest):
    assert abs(len(values) - len(lowest)) <= 1
    count = min(len(values), len(lowest))
    assert np.all((lowest[:count] - 1e-3 <= values[:count]) & (values[:count] <= highest[:count] + 1e-3))


@pytest.mark.parametrize("signal", range(1, 6))
def test_iso_532_1_stationary_signals(signal):
    row = table("iso532_1/stationary.csv")[signal - 1]
    if signal == 1:
        result = exact.loudness_from_levels(columns(row["file"])[1])
    else:
        result = exact.stationary_loudness(pressure(f"iso532_1/{row['file']}", row["pa_per_unit"]), RATE)
    assert float(row["n_min"]) <= result.sone <= float(row["n_max"])
    assert result.phon == pytest.approx(float(row["loudness_level_phon"]), abs=0.1)
    assert_within(result.specific_sone_per_bark, *columns(row["specific_reference"])[2:4])


@pytest.mark.parametrize("signal", range(6, 26))
def test_iso_532_1_time_varying_signals(signal):
    row = table("iso532_1/time_varying.csv")[signal - 6]
    result = exact.loudness(pressure(f"iso532_1/{row['file']}", row["pa_per_unit"]), RATE, row["field"])
    assert_within(result.sone, *columns(row["loudness_reference"])[2:4])
    assert result.n5_sone == pytest.approx(float(row["n5_of_reference_trace_sone"]), rel=0.005)
    if row["specific_reference"]:
        at_bark = result.specific_sone_per_bark[:, round(float(row["specific_bark"]) * 10) - 1]
        assert_within(at_bark, *columns(row["specific_reference"])[2:4])


@pytest.mark.parametrize("signal", range(41))
def test_din_45692_signals(signal):
    row = table("din45692/sharpness.csv")[signal]
    loudness = exact.stationary_loudness(pressure(f"din45692/{row['file']}", row["pa_per_unit"]), RATE)
    assert exact.sharpness(loudness) == pytest.approx(
        float(row["sharpness_acum"]), abs=float(row["tolerance_acum"])
    )


@pytest.mark.parametrize("index", range(13))
def test_annoyance_crosscheck(index):
    row = table("annoyance/crosscheck.csv")[index]
    signal = pressure(row["file"], 2.828427)
    loudness = exact.loudness(signal, RATE, row["field"])
    traces = {
        "n5_sone": loudness.sone,
        "s5_acum": exact.sharpness(loudness),
        "r5_asper": exact.roughness(signal, RATE).asper,
        "f5_methods_vacil": exact.fluctuation_strength(signal, RATE).vacil,
    }
    # That table interpolates its percentiles, which matters where a signal has few frames.
    parts = {name: np.percentile(trace, 95) for name, trace in traces.items()}
    assert parts == pytest.approx({name: float(row[name]) for name in parts}, rel=0.015, abs=0.002)
    assert exact.psychoacoustic_annoyance(*parts.values()) == pytest.approx(
        float(row["pa_with_f5_methods"]), rel=0.005
    )
    metrics = exact.metrics(signal, RATE, row["field"])
    assert metrics.psychoacoustic_annoyance == pytest.approx(float(row["pa_with_f5_methods"]), rel=0.03)
    assert metrics.tonality_tu == pytest.approx(float(row["k5_tu"]), abs=0.08)


def test_unit_signals_give_one():
    spectrum = np.fft.rfft(noise(60, 5, 1)[0])
    hz = np.fft.rfftfreq(5 * RATE, 1 / RATE)
    critical_band = at_db(np.fft.irfft(spectrum * ((hz >= 920) & (hz <= 1080))), 60)
    units = [
        exact.stationary_loudness(tone(1000, 40, 5), RATE).sone,
        exact.sharpness(exact.stationary_loudness(critical_band, RATE)),
        exact.metrics(tone(1000, 60, 5, modulation_hz=70), RATE).roughness_asper,
        exact.metrics(tone(1000, 60, 5, modulation_hz=4), RATE).fluctuation_vacil,
        exact.metrics(tone(1000, 60, 5), RATE).tonality_tu,
        exact.metrics(tone(1000, 40, 5), RATE).psychoacoustic_annoyance,
    ]
    assert units == pytest.approx([1] * 6, rel=0.05)


@pytest.mark.parametrize(("variant", "expected"), [("zwicker", 22.608), ("di", 28.509), ("more", 37.376)])
def test_annoyance_formulas(variant, expected):
    assert exact.psychoacoustic_annoyance(20, 2, 0.1, 0.2, 0.3, variant) == pytest.approx(expected, abs=1e-3)


def test_other_sharpness_weightings_agree_at_the_unit_and_rise_with_pitch():
    low, high = (exact.stationary_loudness(tone(hz, 60, 1), RATE) for hz in (1000, 8000))
    for weighting in ("bismarck", "aures"):
        assert exact.sharpness(low, weighting) == pytest.approx(1, abs=0.1)
        assert exact.sharpness(high, weighting) > 3


@pytest.mark.parametrize(
    "signal", [tone(1490, 80, 2.4, modulation_hz=8), tone(505, 70, 2.4, modulation_hz=50), noise(70, 2.4)[0]]
)
def test_reduced_channel_rates_change_nothing_that_matters(signal, monkeypatch):
    def both():
        excitation._bins.cache_clear()
        return np.concatenate(
            [exact.roughness(signal, RATE).asper, exact.fluctuation_strength(signal, RATE).vacil]
        )

    reduced = both()
    monkeypatch.setattr(excitation, "_DECIMATIONS", [1] * 47)
    full = both()
    excitation._bins.cache_clear()
    assert reduced == pytest.approx(full, rel=0.025, abs=0.005)


def test_silence_gives_zeros():
    assert set(vars(exact.metrics(np.zeros(RATE), RATE)).values()) == {0}


@given(st.integers(0, 1000), st.floats(20, 100), st.floats(0.5, 10))
def test_more_level_is_more_loudness(seed, db, step_db):
    quiet, loud = (
        exact.loudness(noise(level, 0.3, 1, seed)[0], RATE).n5_sone for level in (db, db + step_db)
    )
    assert loud > quiet


def test_failure_20_other_sample_rates_are_resampled_and_wrong_input_is_refused():
    at_48, at_44 = (vars(exact.metrics(tone(1000, 60, 3, rate, 70), rate)) for rate in (48_000, 44_100))
    assert at_44 == pytest.approx(at_48, rel=0.01, abs=0.002)
    for signal, rate, message in [
        (np.zeros(RATE), 48, "sample_rate_hz"),
        (np.zeros((2, RATE)), RATE, "one channel"),
        (np.full(RATE, np.nan), RATE, "NaN"),
        (np.zeros(100), RATE, "needs 0.25 s"),
    ]:
        with pytest.raises(ValueError, match=message):
            exact.metrics(signal, rate)


def test_command_gives_the_mean_of_the_channels_under_the_names_of_analyze(tmp_path):
    sound = np.stack([tone(1000, 60, 10), tone(1000, 70, 10)])
    path = write(tmp_path / "tones.wav", sound, subtype="FLOAT")
    first, rest = rows("psychoacoustics", path, "--full-scale-db", 120)
    assert first["loudness_sone"] == pytest.approx(
        np.mean([exact.loudness(c, RATE).n5_sone for c in sound]), rel=0.001
    )
    assert (rest["start_s"], rest["duration_s"], rest["flags"]) == (8, 2, ["short_window"])
    assert set(rows("analyze", path, "--full-scale-db", 120)[0]) - set(first) == {"annoyance", "model"}
    (diffuse,) = rows("psychoacoustics", path, "--full-scale-db", 120, "--field", "diffuse", "--window-s", 60)
    assert diffuse["loudness_sone"] > 1.15 * first["loudness_sone"]
    assert "PA_Di" in dinwatch("psychoacoustics", path, "--full-scale-db", 120).stdout


def test_the_manuals_example_runs(capsys):
    exec((ROOT / "docs" / "psychoacoustics.md").read_text().split("```python")[1].split("```")[0], {})
    assert float(capsys.readouterr().out.split()[1]) == pytest.approx(4, rel=0.02)
