import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dinwatch.core.model import Model
from dinwatch_convert.dataset.corpus import find_recordings, matching
from dinwatch_convert.dataset.store import Clip
from dinwatch_convert.training import rating_scale
from tests.rig.common import dinwatch, rows, shared
from tests.rig.sound import noise, tone, write


@pytest.fixture
def recordings(tmp_path):
    folder = tmp_path / "recordings"
    (folder / "hum").mkdir(parents=True)
    write(folder / "hum" / "a.flac", tone(120, 80, 3, 44_100), 44_100)
    write(folder / "hum" / "b.wav", tone(300, 80, 3))
    write(folder / "hiss é.WAV", noise(70, 9))
    (folder / "broken.wav").write_text("not sound")
    return folder


def simulated_ratings(path):
    rng = np.random.default_rng(0)
    lines = [
        f"{np.clip((db - 35) / 7 + rng.normal(), 1, 10)},{2 ** ((db - 25) / 10)},{db},site{db % 3}"
        for db in range(45, 85)
    ]
    path.write_text("\n".join(["annoyance_1_10,N5,LAeq,LocationID", *lines]))
    return path


def test_from_recordings_to_a_model_that_the_node_runs(recordings, tmp_path):
    data, trained, model = tmp_path / "data", tmp_path / "trained", tmp_path / "model.tflite"
    assert "broken.wav" in dinwatch("dataset", recordings, "--out", data, "--clips", 3).stderr
    first = Clip(data, 1).pressure_pa()
    Clip(data, 1).path(".npz").unlink()
    assert "made 4 clips" in dinwatch("dataset", recordings, "--out", data, "--clips", 6, "--jobs", 1).stderr
    assert np.array_equal(Clip(data, 1).pressure_pa(), first)
    assert "another seed" in dinwatch("dataset", recordings, "--out", data, "--seed", 1, status=2).stderr

    train = (
        "train",
        data,
        "--out",
        trained,
        "--epochs",
        4,
        "--jobs",
        1,
        "--ratings",
        simulated_ratings(tmp_path / "r.csv"),
    )
    log = dinwatch(*train).stderr
    losses = [float(line.split("loss ")[1][:6]) for line in log.splitlines() if "epoch" in line]
    assert len(losses) == 4 and losses[-1] < losses[0]
    assert "epoch" not in dinwatch(*train).stderr

    assert (
        "quantising moves"
        in dinwatch("convert", trained, "--out", model, "--max-error-percent", 0, status=2).stderr
    )
    assert not model.exists()
    dinwatch("convert", trained, "--out", model, "--jobs", 1)
    (row, _) = rows("analyze", recordings / "hiss é.WAV", "--full-scale-db", 120, "--model", model)
    assert row["model"] == Model(model).version and 3 < row["annoyance"] < 8

    evaluate = ("evaluate", recordings, "--model", model, "--levels-db", 60, "--plot", tmp_path / "plot.png")
    report = json.loads(dinwatch(*evaluate, "--format", "json", "--jobs", 1).stdout)
    assert report["overall"][0]["windows"] == 3 and report["overall"][0]["loudness_percent"] < 10
    assert (tmp_path / "plot.png").stat().st_size > 10_000


def test_a_manifest_keeps_takes_of_one_source_together(recordings):
    (recordings / "manifest.csv").write_text("File;Split_Group\nhum/a.flac;mill\nhum\\b.wav;mill\n")
    found = find_recordings(recordings)
    assert [r.name for r in matching(found, ["hum/a.*"])] == ["hum/a.flac", "hum/b.wav"]


def test_the_percentile_in_the_model_is_the_standards():
    from dinwatch.core.units import exceeded
    from dinwatch_convert.training.network import _exceeded

    values = np.random.default_rng(0).random((1, 79), dtype=np.float32)
    for count in range(1, 80):
        assert float(_exceeded(values, np.float32([[79 - count]]))[0]) == pytest.approx(
            exceeded(values[0, :count])
        )


def test_the_scale_meets_its_targets_on_sites_left_out():
    ratings = rating_scale.read_ratings(shared("ratings/delta_isd.csv"))
    ours, _, constant = rating_scale.cross_validate(ratings)
    assert ours["pearson"] >= 0.48 and ours["mae"] <= 1.02 < constant["mae"]


@given(st.integers(0, 1000))
def test_the_scale_never_falls_whatever_the_ratings(seed):
    rng = np.random.default_rng(seed)
    db = np.sort(rng.uniform(40, 90, 20))
    ratings = rating_scale.Ratings(rng.uniform(1, 10, 20), 2 ** (db / 10 - 3), db, np.zeros(20))
    assert np.all(np.diff(rating_scale.fit_scale(ratings).rating_1_10(ratings)) >= 0)
