import json

import numpy as np
import pytest
import scipy.signal

from dinwatch.core.clip_file import ClipNote, write_clip
from dinwatch.core.features import FEATURE_SETS
from dinwatch.core.model import Model
from dinwatch.core.model_file import runtime
from dinwatch_convert.training import feature_study
from dinwatch_convert.training.agreement import by_interval
from dinwatch_convert.training.bayesian_network import BayesianNetwork
from dinwatch_convert.training.examples import Examples
from tests.rig.common import dinwatch, rows, shared
from tests.rig.node import replay
from tests.rig.sound import PA_PER_UNIT, leq_db, noise, tone, write

LEVELS_DB = np.linspace(55, 80, 24)


def sound(db, seconds=2):
    return np.float32(noise(db, seconds, seed=int(10 * db)) + tone(150, db, seconds))


def test_the_list_has_the_papers_sizes():
    models = {row["name"]: row for row in rows("models")}
    assert len(models) == 11 and models["shallow"]["parameters"] == 41
    assert models["dual-branch"]["parameters"] == 198_928
    assert models["dual-branch"]["macs"] == pytest.approx(20.8e9, rel=0.005)
    assert models["lstm"]["macs"] == 2 * (98 * 4 * 250 * (360 + 250) + 250)


def test_the_amplitude_spectrum_is_the_papers():
    pressure_pa = sound(70, 8)[0]
    *_, expected = scipy.signal.stft(
        pressure_pa, window=np.hamming(512), nperseg=512, boundary=None, padded=False
    )
    amplitude = FEATURE_SETS["spectrum-1"].compute(pressure_pa)["amplitude"]
    assert amplitude.shape == (1499, 257)
    assert np.allclose(amplitude, np.abs(expected.T) * np.hamming(512).sum(), atol=1e-4)


def test_the_cabin_signal_is_filtered_before_it_is_thinned_out():
    low, high = (FEATURE_SETS["cabin-1"].compute(tone(hz, 80, 8))["waveform"][1:-1] for hz in (400, 4000))
    assert leq_db(low) == pytest.approx(80, abs=0.05) and leq_db(high) < 0


@pytest.mark.parametrize(
    "name",
    ["dual-branch", "pca-linear", "pca-lasso", "pca-network", "regression-interaction", "spectrogram-cnn"],
)
def test_a_trained_network_and_its_file_on_a_node_agree(name, tmp_path):
    """The others go through the commands below."""
    from dinwatch_convert.training.learner import Effort, Learner
    from dinwatch_convert.training.tflite import convert_graph

    learner = Learner(
        name,
        "annoyance",
        Effort(epochs=None if name == "pca-network" else 1, bfloat16=name == "spectrogram-cnn"),
    )
    is_slow = name in ("dual-branch", "spectrogram-cnn")
    levels_db = LEVELS_DB[:: 6 if is_slow else 1]
    windows = [FEATURE_SETS[learner.architecture.feature_set].of_window(sound(db)) for db in levels_db]
    features = {
        key: np.array([window[key] for window in windows]) for key in learner.architecture.feature_names
    }
    inputs, everything, ratings = learner.inputs(features), np.arange(len(windows)), (levels_db - 45) / 5
    before = learner.network.get_weights()
    learner.fit(inputs, ratings, everything, everything[::3])
    assert not np.array_equal(before[-1], learner.network.get_weights()[-1])
    predicted = learner.predict(inputs, everything)
    if not is_slow:
        assert np.abs(predicted - ratings).mean() < 0.5 * ratings.std()

    examples = Examples(features, {})
    converted = convert_graph(learner.graph(), examples, examples.take(np.s_[:1]), 0.02)
    converted.write(tmp_path / "m.tflite", name, (0, 100), [], {})
    operators = {op["op_name"] for op in runtime()[1](model_content=converted.flatbuffer)._get_ops_details()}
    assert all(operator.isupper() for operator in operators)  # custom and Flex ones are in mixed case
    assert Model(tmp_path / "m.tflite").score(sound(levels_db[-1]))["annoyance"] == pytest.approx(
        predicted[-1], abs=0.1
    )


@pytest.mark.parametrize(("present", "dtype"), [(True, "bfloat16"), (False, "float32")])
def test_half_precision_is_used_only_where_the_processor_has_it(present, dtype, monkeypatch):
    from dinwatch_convert.training import learner

    monkeypatch.setattr(learner, "get_host_cpu_features", lambda: {"avx2": True, "avx512bf16": present})
    trunk = learner.Learner("lstm", "annoyance", learner.Effort(bfloat16=True)).network.layers[0]
    assert trunk.compute_dtype == dtype


def test_the_lstm_is_not_biased_by_its_input_dropout():
    from dinwatch_convert.training.learner import Effort, Learner

    learner, ratings = Learner("lstm", "annoyance", Effort(epochs=3)), (LEVELS_DB - 45) / 5
    inputs = np.array([FEATURE_SETS["cabin-1"].of_window(sound(db))["waveform"] for db in LEVELS_DB])
    learner.fit(inputs, ratings, everything := np.arange(len(ratings)), np.empty(0, int))
    assert learner.predict(inputs, everything).mean() == pytest.approx(ratings.mean(), abs=0.02)


def test_fine_tuning_changes_only_the_decoder():
    from dinwatch_convert.training.learner import Effort, Learner

    before = Learner("spectrogram-cnn", "annoyance", Effort()).network.get_weights()
    learner = Learner("spectrogram-cnn", "annoyance", Effort(), before)
    inputs = np.random.default_rng(0).random((4, 2, 227, 227), dtype=np.float32)
    learner.fit(inputs, np.arange(4.0), np.arange(4), np.empty(0, int), decoder_only=True)
    changed = [not np.array_equal(*pair) for pair in zip(before, learner.network.get_weights(), strict=True)]
    assert changed == [False] * (len(changed) - 4) + [True] * 4


def test_training_stops_early_keeps_the_best_weights_and_resumes(tmp_path):
    import keras

    from dinwatch_convert.training.fitting import Recipe, fit

    def trained(checkpoints=None, stop_at=None):
        weight, weights = keras.Variable(0.0), {}

        def validate(epoch, _loss):
            if epoch == stop_at:
                raise KeyboardInterrupt
            weights[epoch] = float(weight.numpy())
            return abs(epoch - 3.0)

        recipe = Recipe(lambda *_: keras.optimizers.Adam(0.1), epochs=50, batch=2, patience=4)
        examples = Examples({"x": np.arange(6, dtype=np.float32)}, {})
        loss = lambda features, _: keras.ops.mean((weight - features["x"]) ** 2)  # noqa: E731
        curve = fit([weight], loss, examples, recipe, 0, validate=validate, checkpoints=checkpoints)
        return float(weight.numpy()), weights, curve

    best, weights, curve = trained()
    assert list(weights) == [1, 2, 3, 4, 5, 6, 7] and best == weights[3] != weights[7]
    with pytest.raises(KeyboardInterrupt):
        trained(tmp_path, stop_at=5)
    resumed_best, resumed_weights, resumed_curve = trained(tmp_path)
    assert (
        list(resumed_weights) == [5, 6, 7] and resumed_best == best and np.array_equal(resumed_curve, curve)
    )


def test_the_shallow_network_follows_a_curve_but_not_noise():
    rng = np.random.default_rng(0)
    inputs = rng.uniform(-2, 2, (200, 2)) * [30, 1] + [60, 2]
    curve = np.sin(inputs[:, 0] / 20) + (inputs[:, 1] - 2) ** 2
    network = BayesianNetwork().fit(inputs[:100], curve[:100] + rng.normal(0, 0.1, 100))
    assert np.std(network.predict(inputs[100:]) - curve[100:]) < 0.12
    on_noise = BayesianNetwork().fit(inputs[:30], rng.normal(0, 1, 30))
    assert on_noise.predict(inputs).std() < 0.4


def test_no_rating_of_a_tested_source_reaches_the_pseudo_labels():
    from dinwatch_convert.adaptation.comparison import labels_without
    from dinwatch_convert.adaptation.rated_clips import RatedClips

    values = {
        "loudness_sone": np.linspace(5, 50, 40),
        "sharpness_acum": np.random.default_rng(0).uniform(1, 2, 40),
    }
    ratings, sources = np.where(np.arange(40) % 2, np.nan, values["loudness_sone"] / 6), np.arange(40) // 4

    def labels(tested_rating):
        rated = RatedClips(
            "annoyance", np.where(np.arange(40) == 20, tested_rating, ratings), sources, {}, None
        )
        return labels_without(rated, values, np.array([20]))

    assert np.array_equal(labels(0), labels(10), equal_nan=True)
    assert np.array_equal(np.isnan(labels(0)), sources == 5)
    assert np.nanmax(np.abs(labels(0) - values["loudness_sone"] / 6)) < 0.1


def test_errors_by_unit_interval():
    table = by_interval({"m": np.array([2.0, 4, 7])}, np.array([2.5, 2.0, 7.25]))
    assert table == [{"rating": "[2, 3)", "clips": 2, "m": 1.25}, {"rating": "[7, 8)", "clips": 1, "m": 0.25}]


def test_the_study_finds_the_metric_that_matters(tmp_path):
    rng = np.random.default_rng(0)
    metrics = rng.uniform(1, 3, (30, 5))
    table = np.column_stack([metrics[:, 0] * metrics[:, 2] + rng.normal(0, 0.05, 30), metrics])
    np.savetxt(tmp_path / "t.csv", table, delimiter=",", header="Annoyance,N5,S,T,FS,R", comments="")
    done = dinwatch(
        "evaluate", "--ratings", tmp_path / "t.csv", "--feature-study", "--format", "json", "--jobs", 1
    )
    correlations, errors = json.loads(done.stdout).values()
    mae = {(row["model"], row["inputs"]): row["mae"] for row in errors}
    assert len(mae) == 22 and correlations[0]["tonality_tu"] > 0.5 > abs(correlations[0]["roughness_asper"])
    assert max(mae["shallow", "L,T"], mae["regression-interaction", "L,T"]) < 0.5 * mae["regression", "L,T"]
    assert mae["regression", "L,T"] < 0.5 * mae["regression", "L,S"]


def test_the_study_reads_peoples_ratings_by_site():
    rated = feature_study.read_rated_metrics(shared("ratings/delta_isd.csv"))
    assert (
        rated.are_sites
        and len(set(rated.groups)) == 13
        and rated.metrics[0].tolist() == [30.2, 3.31, 0.152, 0.027, 0.0315]
    )


@pytest.fixture(scope="module")
def jury(tmp_path_factory):
    """Clips, of which a simulated jury has rated two in three by their level."""
    folder, lines = tmp_path_factory.mktemp("jury"), ["clip,annoyance"]
    (folder / "clips").mkdir()
    for number, db in enumerate(LEVELS_DB):
        note = ClipNote(full_scale_db=[120], source=str(number))
        write_clip(folder / "clips" / f"{number}.wav", sound(db) / PA_PER_UNIT, note)
        lines += [f"{number},{(db - 45) / 5}"] if number % 3 else []
    (folder / "ratings.csv").write_text("\n".join(lines))
    return folder / "clips", folder / "ratings.csv"


def test_the_lstm_from_a_data_set_to_a_node(jury, tmp_path, broker, node):
    data, run, pretrained, adapted = (
        tmp_path / name for name in ("data", "run", "pa.tflite", "rating.tflite")
    )
    dinwatch("dataset", jury[0], "--out", data, "--clips", 6, "--jobs", 1)
    dinwatch("train", data, "--architecture", "lstm", "--out", run, "--epochs", 2, "--jobs", 1)
    assert (run / "learning-curve.png").exists()
    dinwatch("convert", run, "--out", pretrained, "--jobs", 1, "--max-error-percent", 100)
    evaluate = ("evaluate", jury[0], "--only", "1.wav", "--levels-db", 60, "--format", "json", "--jobs", 1)
    fields = json.loads(dinwatch(*evaluate, "--model", pretrained).stdout)["by field"]
    assert [row["field"] for row in fields] == ["psychoacoustic_annoyance"]
    assert (
        "free field only" in dinwatch(*evaluate, "--model", pretrained, "--field", "diffuse", status=2).stderr
    )

    adapt = (
        "adapt",
        *jury,
        "--base",
        run,
        "--out",
        adapted,
        "--pseudo-labels",
        "--tested-folds",
        1,
        "--epochs",
        2,
    )
    report = json.loads(dinwatch(*adapt, "--jobs", 1, "--format", "json").stdout)
    assert {"direct training", "total-tuning", "fine-tuning"} < {
        row["predictor"] for row in report["comparison"]
    }
    assert report["tested_clips"] == 4 and "8 model-labelled clips" in report["ratings"]
    assert (tmp_path / report["learning_curves"]).exists() and not (tmp_path / "rating-checkpoints").exists()

    seen = broker.subscribe()
    node(audio=replay(write(tmp_path / "a.wav", sound(70, 8))), model={"file": adapted}).start().finish()
    (reading,) = seen.wait_for(1)
    assert reading["model"] == report["model"] and 0 <= reading["annoyance"] <= 10
    assert reading["loudness_sone"] is None and not {"model_fault"} & set(reading["flags"])


def test_small_models_are_fitted_to_a_jury_and_judged_side_by_side(jury, tmp_path):
    models = []
    for name in ("shallow", "pca-ridge"):
        models += ["--model", tmp_path / f"{name}.tflite"]
        dinwatch(
            "adapt",
            *jury,
            "--architecture",
            name,
            "--name",
            name,
            "--out",
            models[-1],
            "--folds",
            2,
            "--jobs",
            1,
        )
    done = dinwatch("evaluate", jury[0], "--jury", jury[1], *models, "--format", "json", "--jobs", 1)
    (constant, shallow, ridge), by_rating = json.loads(done.stdout).values()
    assert shallow["mae"] < 0.1 and ridge["mae"] < 0.4 * constant["mae"] and ridge["spearman"] > 0.95
    assert [row["rating"] for row in by_rating][:2] == ["[2, 3)", "[3, 4)"]


def test_an_unknown_architecture_is_refused_with_the_list(jury, tmp_path):
    done = dinwatch("adapt", *jury, "--architecture", "unet", "--out", tmp_path / "m.tflite", status=2)
    assert "choose from auditory, dual-branch" in done.stderr
