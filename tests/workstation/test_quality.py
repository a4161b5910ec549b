import csv
import json

import numpy as np
import pytest
import soundfile
import soxr

from dinwatch.core.features import FEATURE_SETS
from dinwatch.core.synthesis import scenes
from dinwatch_convert.quality.alignment import align
from dinwatch_convert.quality.comparison import compare
from dinwatch_convert.quality.delays import find_delays
from dinwatch_convert.quality.evolved_network import fit_evolved
from dinwatch_convert.quality.faults import FAULTS, with_fault
from dinwatch_convert.quality.kernel_regression import fit_kernel
from dinwatch_convert.quality.peaq.grade import VARIABLES
from tests.rig.common import dinwatch, rows, shared
from tests.rig.sound import RATE


def street(seed, seconds=4):
    sound = scenes.street(np.random.default_rng(seed), seconds * RATE, ["car", "motorcycle"])
    return (0.05 * sound / sound.std()).astype(np.float32)


def noisy(sound, snr_db, seed=0):
    noise = np.random.default_rng(seed).standard_normal(sound.shape, dtype=np.float32)
    return sound + noise * sound.std() * 10 ** (-snr_db / 20)


def save(path, sound, rate=RATE):
    soundfile.write(path, sound.T, rate, "PCM_16")
    return path


def real(*names):
    parts = [
        soundfile.read(shared(f"quality/peaq/pairs/{name}_ref.flac"), always_2d=True)[0][:, 0]
        for name in names
    ]
    return np.concatenate(parts).astype(np.float32)


def test_peaq_matches_the_reference_values():
    folder = shared("quality/peaq")
    expected = list(csv.DictReader((folder / "expected.csv").read_text().splitlines()))
    assert len(expected) == 11
    for pair in expected:
        row = compare(folder / pair["reference"], folder / pair["test"], aligning=False)
        for name in VARIABLES:
            assert row[name] == pytest.approx(float(pair[name]), rel=1e-3, abs=1e-6), (pair["test"], name)
        assert row["ODG"] == pytest.approx(float(pair["ODG"]), abs=5e-4)


def test_a_good_channel_does_not_hide_a_bad_one():
    pairs = shared("quality/peaq/pairs")
    (row,) = rows(
        "quality", "compare", pairs / "strings_ref.flac", pairs / "strings_noise_right_35.flac", "--no-align"
    )
    assert row["ODG"] > 0 and row["channels"][0]["ODG"] > 0
    assert row["worst_channel_ODG"] == row["channels"][1]["ODG"] == pytest.approx(-2.994, abs=5e-4)


@pytest.mark.parametrize(
    ("delay", "drift_ppm", "limit"), [(12_345, 0, 1), (-7001, 0, 1), (333, 100, 2), (90_000, -100, 2)]
)
def test_delay_and_drift_are_found_in_noisy_real_audio(delay, drift_ppm, limit):
    reference = real("jazz", "crowd", "strings", "guitar")
    test = soxr.resample(reference, 1e6, 1e6 + drift_ppm, "VHQ")
    test = noisy(-0.3 * np.pad(test, (max(delay, 0), 0))[max(-delay, 0) :], 10)
    test[8 * RATE : 11 * RATE] = noisy(test, -20)[8 * RATE : 11 * RATE]  # to be bridged
    found = find_delays(reference, test)
    assert np.abs(found.samples - delay - 1e-6 * drift_ppm * found.at_samples).max() < limit
    assert found.reliable_share < 0.95


def test_a_wandering_delay_is_followed():
    reference = street(0, 20)[0]
    samples = np.arange(len(reference))
    test = np.interp(samples - 500 - 8 * np.sin(2 * np.pi * samples / len(samples)), samples, reference)
    found = find_delays(reference, noisy(test.astype(np.float32), 20))
    errors = np.abs(found.samples - 500 - 8 * np.sin(2 * np.pi * found.at_samples / len(samples)))
    assert (
        errors[4:-4].max() < 0.5 and errors.max() < 3
    )  # the window is lopsided in the first and last second


def test_aligning_leaves_no_audible_trace(tmp_path):
    reference = street(1, 6)
    test = 0.25 * np.pad(soxr.resample(reference.T, 1e6, 1e6 + 100, "VHQ").T, ((0, 0), (4800, 999)))
    soundfile.write(tmp_path / "test.wav", soxr.resample(test.T, RATE, 96_000, "VHQ"), 96_000, "FLOAT")
    (row,) = rows("quality", "compare", save(tmp_path / "ref.flac", reference), tmp_path / "test.wav")
    assert (row["delay_samples"], row["drift_ppm"], row["gain_db"]) == pytest.approx(
        (4800, 100, -12.04), rel=0.03, abs=0
    )
    assert abs(row["delay_samples"] - 4800) < 1 and row["ODG"] > -0.3


def test_a_channel_wired_the_wrong_way_round_still_aligns():
    reference = street(2)[[0, 0]]
    aligned = align(reference, np.pad(reference * np.float32([[1], [-1]]), ((0, 0), (77, 0))))
    assert aligned.delay_samples == 77 and np.array_equal(aligned.test[0], reference[0])


def test_a_vocoder_is_aligned_by_its_envelopes():
    speech = shared("quality/mushra/audio/stim_01")
    row = compare(speech / "ref.flac", speech / "audiodec_8.flac")
    assert row["reliable_share"] < 0.1 and 7 <= row["delay_samples"] / 48 <= 12


@pytest.mark.parametrize(
    ("test", "message"),
    [
        (street(4), "do not hold the same sound"),
        (np.zeros((1, RATE)), "is silent"),
        (street(3)[:, :9000], "at least 0.7 s"),
    ],
    ids=["unrelated", "silent", "short"],
)
def test_pairs_that_cannot_be_compared_are_refused(tmp_path, test, message):
    files = save(tmp_path / "a.wav", street(3)), save(tmp_path / "b.wav", test)
    assert message in dinwatch("quality", "compare", *files, status=2).stderr


def test_narrow_band_sound_and_a_dead_channel_give_numbers(tmp_path):
    reference = soxr.resample(street(5).T, RATE, 8000).T
    row = compare(
        save(tmp_path / "a.wav", reference[:1], 8000), save(tmp_path / "b.wav", reference * [[1], [0]], 8000)
    )
    assert np.isfinite([row[name] for name in VARIABLES]).all()
    assert row["channels"][1]["ODG"] == row["worst_channel_ODG"] < -1 < 0 < row["channels"][0]["ODG"]
    assert "unbalanced" in row["flags"] and row["gain_db"] == 0 and row["balance_db"] < -100


@pytest.mark.parametrize("fit", [fit_kernel, fit_evolved])
def test_a_mapping_finds_the_inputs_that_matter(fit):
    rng, names = np.random.default_rng(0), list("abcdef")
    inputs = rng.uniform(0, 1, (400, 6)) * [1, 900, 1, 1, 0.01, 1]
    scores = 40 * np.tanh(inputs[:, 1] / 200 - 2) + 4000 * inputs[:, 4]
    model = fit(names, inputs[:200], scores[:200] + rng.normal(0, 4, 200), np.arange(200) // 10, 0)
    errors = model.predict(inputs[200:, [names.index(name) for name in model.inputs]]) - scores[200:]
    assert {"b", "e"} <= set(model.inputs) and len(model.inputs) <= 3 and errors.std() < 0.15 * scores.std()


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    """Three streets at eight levels of hiss, with simulated scores that follow it."""
    folder, lines = tmp_path_factory.mktemp("scored"), ["Reference;Test;MOS"]
    for number in range(3):
        reference = street(10 + number, 2)[:1]
        save(folder / f"{number}.wav", reference)
        for step, snr_db in enumerate(range(0, 48, 6)):
            save(folder / f"{number}-{step}.wav", noisy(reference, snr_db, step))
            lines.append(f"{number}.wav;{number}-{step}.wav;{1 + step * 4 / 7:.2f}".replace(";1.", ";1,"))
    (folder / "scores.csv").write_text("\n".join(lines))
    return folder


def test_a_mapping_is_fitted_on_scores_and_applied(scored, tmp_path):
    mapping = tmp_path / "mapping.json"
    done = dinwatch(
        "quality", "fit", scored / "scores.csv", "--out", mapping, "--jobs", 1, "--format", "json"
    )
    rmse = {row["predictor"]: row["rmse"] for row in next(iter(json.loads(done.stdout).values()))}
    assert max(rmse["kernel"], rmse["evolved"]) < 0.6 * rmse["constant"]
    low, high = (
        rows("quality", "compare", scored / "0.wav", scored / f"0-{n}.wav", "--mapping", mapping)[0]
        for n in (1, 6)
    )
    assert low["score"] < 2.3 and high["score"] > 3.7
    mapping.write_text(mapping.read_text().replace('"format": 1', '"format": 2'))
    refused = dinwatch(
        "quality", "compare", scored / "0.wav", scored / "0.wav", "--mapping", mapping, status=2
    )
    assert "is not a mapping" in refused.stderr


def test_scores_can_come_from_a_listening_test(scored, tmp_path):
    from dinwatch_convert.quality.scored_items import read_scored_items

    answers = [
        f"simulated-{n},{ref}-{step}.wav,{step}" for n in range(14) for ref in range(3) for step in range(8)
    ]
    (tmp_path / "answers.csv").write_text("\n".join(["listener,clip,rating", *answers]))
    assert (
        read_scored_items(scored / "scores.csv", tmp_path / "answers.csv").scores.tolist() == [*range(8)] * 3
    )


def test_a_grader_is_trained_on_scores_and_applied(scored, tmp_path):
    model = tmp_path / "grader.tflite"
    train = ("quality", "train", scored / "scores.csv", "--out", model, "--jobs", 1, "--cepstra", "gfcc")
    assert "give their --scale" in dinwatch(*train, "--scale", 2, 5, status=2).stderr
    done = dinwatch(*train, "--active-only", "--folds", 2, "--epochs", 30, "--format", "json")
    constant, gfcc = next(iter(json.loads(done.stdout).values()))
    assert gfcc["rmse"] < 0.8 * constant["rmse"] and gfcc["pearson"] > 0.7
    low, high = rows("quality", "score", scored / "0-0.wav", scored / "0-7.wav", "--model", model)
    assert low["grade"] < 2.5 < 3.5 < high["grade"] and low["flags"] == ["degraded"]
    assert (
        "no reading has"
        in dinwatch("analyze", scored / "0.wav", "--full-scale-db", 120, "--model", model, status=2).stderr
    )


def test_a_grader_is_trained_on_simulated_faults_and_tried(scored, tmp_path):
    model = tmp_path / "grader.tflite"
    dinwatch("quality", "train", scored, "--out", model, "--scenes", 10, "--epochs", 2, "--jobs", 1)
    (tmp_path / "sound").mkdir()
    save(tmp_path / "sound" / "a.wav", street(0, 8))
    done = dinwatch(
        "quality", "evaluate", tmp_path / "sound", "--model", model, "--jobs", 1, "--format", "json"
    )
    assert [row["excerpts"] for row in json.loads(done.stdout)["overall"]] == [2, 12, 12]


@pytest.mark.parametrize("name", ["mfcc-1", "gfcc-1", "fault-cues-1"])
def test_a_graders_features_do_not_depend_on_level(name):
    sound = noisy(street(6)[0], 40)
    for loud, quiet in zip(
        *(FEATURE_SETS[name].compute(sound * gain).values() for gain in (8, 2**-10)), strict=True
    ):
        assert loud == pytest.approx(quiet, abs=1e-3)


def test_activity_detection_leaves_out_pauses():
    sound = street(7)[0]
    paused = np.concatenate([sound[:RATE], np.zeros(3 * RATE, np.float32)])
    whole, active = (
        FEATURE_SETS[name].compute(paused)["cepstra"][:, 0] for name in ("mfcc-1", "mfcc-active-1")
    )
    assert np.ptp(whole) > 10 and np.ptp(active) < 4


def test_the_shipped_grader_tells_each_severe_fault_from_sound_and_a_bad_file_does_not_end_the_batch(
    tmp_path,
):
    rng, sound = np.random.default_rng(1), noisy(street(20), 50)
    files = [save(tmp_path / "clean.wav", sound), tmp_path / "absent.wav"]
    for fault in FAULTS:
        broken = with_fault(rng, sound[1] / sound[1].std(), rng.normal(0, 1e-3, sound.shape[1]), fault, 1)
        files.append(save(tmp_path / f"{fault}.wav", np.stack([sound[0], 0.01 * broken])))
    clean, *faulty = rows("quality", "score", *files, status=2)
    assert clean["grade"] > 4 and not clean["flags"] and len(faulty) == len(FAULTS)
    assert [row["file"] for row in faulty if not row["channels"][1] < 2.5 < 4 < row["channels"][0]] == []
