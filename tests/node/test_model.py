import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dinwatch.core.errors import UserError
from dinwatch.core.model import SHIPPED_MODEL, Model
from dinwatch.core.model_file import described, runtime
from dinwatch.core.synthesis import primitives, scenes, sounds
from dinwatch_convert.dataset.corpus import find_recordings
from dinwatch_convert.psychoacoustics.scorer import ExactScorer
from dinwatch_convert.training import accuracy
from tests.rig.common import shared
from tests.rig.sound import RATE

SOURCES = [
    scenes.street,
    scenes.propeller_cabin,
    sounds.impulses,
    sounds.rain,
    sounds.wind,
    sounds.pure_tone,
    sounds.calls,
]


def sound(source, seed, db, seconds=8):
    made = source(np.random.default_rng([99, seed]), round(seconds * RATE))
    return primitives.at_level(np.atleast_2d(made), db).astype(np.float32)


def test_it_is_small_int8_and_credits_its_data(model):
    assert SHIPPED_MODEL.stat().st_size < 500_000
    interpreter = runtime()[1](str(SHIPPED_MODEL))
    tensors = interpreter.get_tensor_details()
    convolutions = [op for op in interpreter._get_ops_details() if op["op_name"] == "CONV_2D"]
    assert {tensors[op["inputs"][1]]["dtype"] for op in convolutions} == {np.int8}
    assert any("DeLTA" in line for line in model.description.training_data)


@given(st.sampled_from(SOURCES), st.integers(0, 10**6), st.floats(30, 97), st.floats(0.5, 3))
def test_the_same_sound_louder_is_never_less_annoying(model, source, seed, db, step_db):
    quiet = sound(source, seed, db)
    before, after = model.score(quiet), model.score(quiet * np.float32(primitives.gain(step_db)))
    for name in ("annoyance", "psychoacoustic_annoyance", "loudness_sone"):
        assert after[name] > before[name]
    assert 0 < before["annoyance"] < after["annoyance"] < 10


@given(st.sampled_from(SOURCES), st.sampled_from(SOURCES), st.integers(0, 10**6), st.floats(30, 100))
def test_swapping_the_channels_changes_nothing(model, left, right, seed, db):
    both = np.stack([sound(left, seed, db)[0], sound(right, seed, 65)[0]])
    assert model.score(both) == model.score(both[::-1])


@pytest.mark.parametrize("seconds", [2, 3.37, 8])
def test_a_part_window_is_scored_over_its_own_length(model, seconds):
    street = sound(scenes.street, 1, 70, seconds)
    predicted, exact = model.score(street), ExactScorer().score(street)
    for name in ("psychoacoustic_annoyance", "loudness_sone", "sharpness_acum"):
        assert predicted[name] == pytest.approx(exact[name], rel=0.04)


def test_accuracy_on_unseen_recordings():
    recordings = find_recordings(shared("recordings/evaluate"))[::4]
    setting = accuracy.Setting([65], None, "free", None)
    tables = accuracy.summarise(accuracy.run_trials(recordings, setting, jobs=1))
    (overall,) = tables["overall"]
    assert (
        overall["pa_mae_up_to_100"] <= 1 and overall["pa_percent"] <= 3 and overall["loudness_percent"] <= 1.5
    )
    assert all(row["mae"] < row["mae_of_best_constant"] / 2 for row in tables["by field"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"features": "future-9"}, "needs the features 'future-9'"),
        ({"format": 2}, "model format 2"),
        ({"outputs": {"joy": ""}}, "'joy'"),
    ],
)
def test_a_model_that_cannot_be_fed_is_refused(model, tmp_path, change, message):
    flatbuffer = SHIPPED_MODEL.read_bytes().rpartition(b"PK\x03\x04")[0]
    (tmp_path / "m.tflite").write_bytes(
        described(flatbuffer, msgspec.structs.replace(model.description, **change))
    )
    with pytest.raises(UserError, match=message):
        Model(tmp_path / "m.tflite")


@pytest.mark.parametrize(
    "damage", [lambda b: b[:5000], lambda b: b"", lambda b: b[:60_000] + bytes(100) + b[60_100:]]
)
def test_a_damaged_model_is_refused(tmp_path, damage):
    (tmp_path / "m.tflite").write_bytes(damage(SHIPPED_MODEL.read_bytes()))
    with pytest.raises(UserError, match="damaged"):
        Model(tmp_path / "m.tflite")
