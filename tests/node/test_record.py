import numpy as np
import pytest

from dinwatch.core.clip_file import read_note
from tests.rig import sound
from tests.rig.common import rows
from tests.rig.node import replay


def test_it_saves_no_more_than_was_asked_with_the_calibration(tmp_path, node):
    levels = np.concatenate([sound.noise(db, 8) for db in (50, 55, 60, 65, 70, 75)], axis=1)
    daemon = node(
        audio=replay(sound.write(tmp_path / "a.wav", levels), loop=True),
        calibration={"full_scale_db": [120, 121]},
    )
    daemon.command("record", "--clips", 2, "--every", 2, "--out", tmp_path / "clips")
    clips = sorted((tmp_path / "clips").glob("*.wav"))
    assert [read_note(clip).full_scale_db for clip in clips] == [[120, 121]] * 2
    heard, played = (
        rows("analyze", *files, "--full-scale-db", 120) for files in (clips, [tmp_path / "a.wav"])
    )
    assert [row["laeq_db"] for row in heard] == pytest.approx([played[0]["laeq_db"], played[2]["laeq_db"]])
    assert (tmp_path / "clips").stat().st_mode & 0o077 == 0


def test_it_needs_a_bound_and_usable_sound(tmp_path, node):
    daemon = node(audio=replay(sound.write(tmp_path / "a.wav", np.zeros(8 * sound.RATE))))
    assert "--clips" in daemon.command("record", "--out", tmp_path / "clips", status=2).stderr
    assert (
        "it is silent" in daemon.command("record", "--clips", 1, "--out", tmp_path / "clips", status=2).stderr
    )
