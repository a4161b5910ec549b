import json

import numpy as np
import pytest

from dinwatch.core.clip_file import ClipNote, write_clip
from dinwatch.core.model import Model
from dinwatch.core.reading import PREDICTED_FIELDS
from dinwatch.core.synthesis import primitives, scenes
from dinwatch_convert.listening.simulated_jury import simulated_ratings, true_rating
from tests.rig.common import dinwatch, rows
from tests.rig.sound import PA_PER_UNIT, RATE


@pytest.fixture(scope="module")
def streets(tmp_path_factory, model):
    """A folder of clips, and the simulated jury's true rating of each."""
    folder, rng, truth = tmp_path_factory.mktemp("streets"), np.random.default_rng(5), {}
    for number in range(40):
        kinds = [("car", "siren")[number % 2]]
        pressure_pa = primitives.at_level(scenes.street(rng, 4 * RATE, kinds), rng.uniform(55, 75)).astype(
            np.float32
        )
        write_clip(
            folder / f"{number}.wav",
            pressure_pa / PA_PER_UNIT,
            ClipNote(full_scale_db=[120], source=str(number // 2)),
        )
        truth[str(number)] = true_rating(model.score(pressure_pa)["psychoacoustic_annoyance"], kinds)
    return folder, truth


def adapt(folder, table, out):
    out.with_suffix(".csv").write_text("\n".join(",".join(map(str, row)) for row in table))
    done = dinwatch(
        "adapt", folder, out.with_suffix(".csv"), "--out", out, "--folds", 2, "--jobs", 1, "--format", "json"
    )
    return json.loads(done.stdout)


def analyzed(folder, names, *options):
    return rows("analyze", *(folder / f"{name}.wav" for name in names), "--full-scale-db", 120, *options)


def test_the_rating_follows_a_simulated_jury_and_the_physical_outputs_stay(streets, tmp_path):
    folder, truth = streets
    report = adapt(
        folder, [("listener", "clip", "rating"), *simulated_ratings(truth, 20, 2, 0)], tmp_path / "m.tflite"
    )
    mae = {row["predictor"]: row["mae"] for row in report["comparison"]}
    assert report["helps"] and mae[report["chosen"]] < 0.8 * min(mae["LAeq"], mae["unadapted"])
    assert {"direct training", "total-tuning", "fine-tuning"} < set(mae) and "Adapting helps" in (
        tmp_path / "m-report.md"
    ).read_text()
    before, after = analyzed(folder, truth), analyzed(folder, truth, "--model", tmp_path / "m.tflite")
    assert np.abs(np.subtract([row["annoyance"] for row in after], list(truth.values()))).mean() < 0.5
    for name in PREDICTED_FIELDS[1:]:
        assert [row[name] for row in after] == pytest.approx(
            [row[name] for row in before], rel=0.01, abs=0.02
        )
    assert (tmp_path / "m.tflite").stat().st_size < 500_000 and Model(
        tmp_path / "m.tflite"
    ).level_range_db == pytest.approx((50, 80), abs=2)


def test_scores_against_an_anchor_never_become_annoyance_and_noise_does_not_help(streets, tmp_path):
    folder, truth = streets
    noise = zip(truth, np.random.default_rng(0).uniform(-3, 0, len(truth)), strict=True)
    report = adapt(folder, [("clip", "relative_annoyance"), *noise], tmp_path / "m.tflite")
    assert not report["helps"] and "does not help" in report["verdict"]
    (before,), (after,) = analyzed(folder, ["0"]), analyzed(folder, ["0"], "--model", tmp_path / "m.tflite")
    assert (
        after["annoyance"] == pytest.approx(before["annoyance"], abs=0.01)
        and -3 < after["relative_annoyance"] < 0
    )
    assert "relative_annoyance" not in before


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("clip,annoyance\nabsent,5", "'absent' is not among the clips"),
        ("clip,annoyance\n1,-2", "expected a number from 0 to 10"),
        ("clip,annoyance\n1,5", "1 clips have a mean rating"),
        ("name,value\n1,5", "needs the columns clip and annoyance"),
    ],
)
def test_wrong_ratings_are_refused(streets, tmp_path, table, message):
    (tmp_path / "r.csv").write_text(table)
    assert (
        message
        in dinwatch("adapt", streets[0], tmp_path / "r.csv", "--out", tmp_path / "m.tflite", status=2).stderr
    )
