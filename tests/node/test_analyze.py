import csv
import io
import tracemalloc

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from dinwatch.cli import COMMANDS
from dinwatch.core.audio_file import AudioFile
from dinwatch.core.clip_file import ClipNote, write_clip
from dinwatch.core.windows import Windower, file_windows
from tests.rig.common import dinwatch, rows
from tests.rig.sound import PA_PER_UNIT, RATE, noise, tone, write

CALIBRATED = ("--full-scale-db", 120)


def test_formats_and_rates_agree(tmp_path):
    forms = [
        ("a.wav", 8000, 1),
        ("b.flac", 44_100, 2),
        ("c.ogg", 48_000, 2),
        ("d.mp3", 44_100, 1),
        ("e é.rf64", 192_000, 2),
    ]
    files = [
        write(tmp_path / name, [tone(1000, 80, 16, rate)] * channels, rate) for name, rate, channels in forms
    ]
    results = rows("analyze", *files, *CALIBRATED)
    assert [(row["file"], row["start_s"]) for row in results] == [(str(f), s) for f in files for s in (0, 8)]
    for row in results:
        assert [row["laeq_db"], *row["laeq_1s_db"]] == pytest.approx([80] * 9, abs=0.3)
        assert row["loudness_sone"] == pytest.approx(16.3, rel=0.05)  # the exact value, and ISO's tolerance


def test_mp3_is_streamed_without_dropouts(tmp_path):
    path = write(tmp_path / "a.mp3", noise(90, 20) + tone(440, 100, 20))
    streamed = np.concatenate([window.samples for window in file_windows(path)], axis=1)
    assert pytest.approx(soundfile.read(path)[0], abs=1e-4) == streamed.T


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [(1, [(1, False)]), (5, [(5, True)]), (8.1, [(8, True)]), (9.5, [(8, True), (1.5, False)])],
)
def test_short_files_and_last_parts(tmp_path, seconds, expected):
    results = rows("analyze", write(tmp_path / "a.wav", tone(1000, 70, seconds)), *CALIBRATED)
    assert [(row["duration_s"], row["annoyance"] is not None) for row in results] == expected
    assert all((row["flags"] == ["short_window"]) == (row["duration_s"] < 8) for row in results)


def test_one_bad_file_does_not_end_a_batch(tmp_path, three_windows):
    (tmp_path / "text.wav").write_text("hello")
    bad = {
        tmp_path / "text.wav": "not readable as audio",
        tmp_path / "absent.wav": "No such file",
        write(tmp_path / "nan.wav", np.full(RATE, np.nan), subtype="FLOAT"): "NaN",
        write(tmp_path / "four.wav", noise(60, 1, 4)): "has 4 channels",
        write(tmp_path / "tick.wav", noise(60, 0.1)): "at least 0.25 s",
    }
    done = dinwatch("analyze", *bad, three_windows, *CALIBRATED, "--format", "jsonl", status=2)
    assert len(done.stdout.splitlines()) == 3
    assert all(
        any(path.name in line and cause in line for line in done.stderr.splitlines())
        for path, cause in bad.items()
    )


def test_channels_and_their_calibrations_can_be_chosen(tmp_path):
    path = write(tmp_path / "four.wav", [tone(1000, db, 8) for db in (50, 60, 70, 80)], subtype="PCM_24")
    (row,) = rows("analyze", path, "--channels", "4,2", "--full-scale-db", "110,130")
    assert (row["laeq_db"], row["lafmax_db"]) == pytest.approx((70, 70), abs=0.03)


def test_float_samples_beyond_full_scale_are_not_clipped(tmp_path):
    soundfile.write(tmp_path / "pascals.wav", tone(500, 100, 8), RATE, "FLOAT")
    assert rows("analyze", tmp_path / "pascals.wav", "--full-scale-db", 90.97)[0]["flags"] == []


@pytest.mark.parametrize("counted_bytes", [0, 4 * RATE, 2**31, 2**32 - 1])
def test_a_header_left_unfinished_by_a_power_cut_loses_no_sound(tmp_path, counted_bytes):
    path = write(tmp_path / "a.wav", noise(70, 9))
    whole, content = [window.samples for window in file_windows(path)], bytearray(path.read_bytes())
    content[4:8], content[40:44] = (
        n.to_bytes(4, "little") for n in (min(36 + counted_bytes, 2**32 - 1), counted_bytes)
    )
    path.write_bytes(content + b"\1")
    assert np.array_equal(np.hstack([window.samples for window in file_windows(path)]), np.hstack(whole))


@pytest.mark.parametrize(
    "tail",
    [b"LIST" + (4000).to_bytes(4, "little") + bytes(4000), b"ID3\4" + b"\xff" * 4000],
    ids=["chunk", "tag"],
)
def test_what_follows_the_samples_is_not_taken_for_sound(tmp_path, tail):
    path = write(tmp_path / "a.wav", noise(70, 1))
    path.write_bytes(path.read_bytes() + tail)
    assert [window.duration_s for window in file_windows(path)] == [1]


def test_a_flac_file_that_was_never_closed_has_its_length(tmp_path):
    content = bytearray(write(tmp_path / "a.flac", noise(70, 3)).read_bytes())
    content[22:26] = bytes(4)
    (tmp_path / "a.flac").write_bytes(content)
    with AudioFile(tmp_path / "a.flac") as audio:
        assert audio.frame_count == 3 * RATE


def test_a_file_name_stays_text_in_a_spreadsheet(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "=1+1,.wav", tone(1000, 70, 2))
    (row,) = csv.DictReader(
        io.StringIO(dinwatch("analyze", "=1+1,.wav", *CALIBRATED, "--format", "csv").stdout)
    )
    assert (row["file"], row["laeq_1s_db"]) == ("'=1+1,.wav", "70.0 70.0")


def test_a_long_file_takes_no_more_memory(tmp_path):
    def peak_bytes(seconds):
        path = write(tmp_path / "a.wav", noise(70, seconds, 1, rate=8000), 8000)
        tracemalloc.start()
        assert sum(window.duration_s for window in file_windows(path)) == seconds
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_bytes(1600) < 1.2 * peak_bytes(80)


@given(st.lists(st.integers(0, 30_000), max_size=8))
def test_windows_are_gapless_however_the_blocks_fall(cuts):
    samples = np.arange(60_000, dtype=np.float32).reshape(-1, 2) / 1e5
    windower = Windower(RATE, [1, 2], bounded=True, window_samples=15_000)
    windows = [window for block in np.split(samples, sorted(cuts)) for window in windower.push(block)]
    assert np.array_equal(np.concatenate([window.samples for window in windows], axis=1), samples.T)


def test_there_is_no_default_calibration(three_windows):
    assert "--full-scale-db" in dinwatch("analyze", three_windows, status=2).stderr


@pytest.mark.parametrize(
    ("options", "expected_db"),
    [((), 67.4), (("--channels", 2), 70), (("--channels", 1), 60), (("--full-scale-db", 100), 40)],
)
def test_a_recorded_clip_brings_its_calibration(tmp_path, options, expected_db):
    samples = np.stack([tone(1000, 60, 8)] * 2) / PA_PER_UNIT
    write_clip(path := tmp_path / "clip.wav", samples, ClipNote(full_scale_db=[120, 130], source="street"))
    (row,) = rows("analyze", path, *options)
    assert row["laeq_db"] == pytest.approx(expected_db, abs=0.05)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(command):
    assert f"\n  dinwatch {command}" in dinwatch(command, "--help").stdout


def test_benchmark_gives_the_margin():
    assert "times_real_time" in dinwatch("benchmark", "--windows", 1).stdout
