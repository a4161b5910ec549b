import os
import shutil
import signal
import subprocess
from datetime import datetime

import numpy as np
import psutil
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st

from dinwatch.capture.microphone import Stream
from dinwatch.capture.process import Block, CaptureProcess
from dinwatch.capture.timeline import Timeline
from tests.rig import sound
from tests.rig.common import dinwatch, lacking, rows, shared, wait_until

RIG = {"device": "rigmic"}


def starts_s(readings):
    return np.array([datetime.fromisoformat(reading["start"]).timestamp() for reading in readings])


def test_a_real_recording_through_portaudio_and_mosquitto_agrees_with_analyze(
    microphone, broker, node, tmp_path
):
    samples, rate = soundfile.read(shared("recordings/train/blanket/city.ogg"))
    played = np.round(soxr.resample(samples, rate, 48_000) * 16_000).astype(np.int16)
    soundfile.write(tmp_path / "played.wav", played, 48_000)
    # ALSA keeps a copy of what PortAudio reads, which shows where the node's windows began.
    with (microphone.folder / ".asoundrc").open("a") as file:
        file.write(
            f'pcm.tapped {{ type file; slave.pcm rigmic; file "{tmp_path}/tap.raw"; hint.description t }}'
        )
    seen = broker.subscribe()
    daemon = node(env=microphone.plug_in().env, audio={"device": "tapped"}).start()
    seen.wait_for_health(microphone="running")
    microphone.play(tmp_path / "played.wav")
    live = seen.wait_for(3)[:3]
    daemon.stop()

    tap = np.fromfile(tmp_path / "tap.raw", np.float32).reshape(-1, 2)
    lead = np.flatnonzero(tap.any(axis=1))[0] - np.flatnonzero(played.any(axis=1))[0]
    soundfile.write(tmp_path / "same.wav", np.pad(played, ((lead, 0), (0, 0))), 48_000)
    for reading, row in zip(
        live, rows("analyze", tmp_path / "same.wav", "--full-scale-db", 120), strict=False
    ):
        # A starved test machine can make the sound late for long enough to be flagged, with none lost.
        del row["file"], row["start_s"], row["flags"], row["valid"]
        assert {name: reading[name] for name in row} == row
    assert all(reading["annoyance"] > 1 and reading["flags"] in ([], ["gap"]) for reading in live[1:])
    assert all(
        step_s == pytest.approx(8, abs=0.1) or not before["valid"]
        for step_s, before in zip(np.diff(starts_s(live)), live, strict=False)
    )


def test_failure_03_and_01_missing_at_boot_then_unplugged_and_back_under_another_index(
    microphone, broker, node, three_windows
):
    def index():
        listed = dinwatch("devices", env=microphone.env).stdout.splitlines()
        return next(line.split()[0] for line in listed if "rigmic" in line)

    seen = broker.subscribe()
    daemon = node(env=microphone.env, audio=RIG).start()
    assert "rigmic" in seen.wait_for_health(faults=["microphone_missing"])["microphone_detail"]
    microphone.plug_in().play(three_windows)
    seen.wait_for(1)
    before = index()
    microphone.unplug()
    seen.wait_for_health(microphone="missing", microphone_restarts=1)
    count = len(seen.json())
    microphone.describe("other")
    microphone.plug_in().play(three_windows)
    assert index() != before
    wait_until(lambda: any(reading["valid"] for reading in seen.json()[count:]), 60)
    seen.wait_for_health(microphone="running", faults=[])
    daemon.stop()


def test_blocks_are_dated_by_their_capture_where_the_device_hands_them_over_in_bunches(
    microphone, monkeypatch
):
    for name, value in microphone.plug_in().env.items():
        monkeypatch.setenv(name, value)
    capture = CaptureProcess(RIG | {"inputs": None})
    _opened, *blocks = (capture.read(20) for _ in range(17))
    capture.kill()
    assert np.median(np.abs(np.diff([block.monotonic_s for block in blocks]) - 0.25)) < 0.02


def test_failure_02_a_hung_device_is_killed_and_comes_back(microphone, broker, node):
    seen = broker.subscribe()
    daemon = node(env=microphone.plug_in().env, audio=RIG).start()
    seen.wait_for_health(microphone="running")
    (capture,) = psutil.Process(daemon.process.pid).children()
    microphone.process.send_signal(signal.SIGSTOP)
    seen.wait_for_health(microphone="hung", timeout_s=15)
    assert not capture.is_running()
    microphone.process.send_signal(signal.SIGCONT)
    seen.wait_for_health(microphone="running")
    (capture,) = psutil.Process(daemon.process.pid).children()
    daemon.close()
    wait_until(lambda: not capture.is_running() or capture.status() == "zombie")


def alsa_file_device(folder, words, word_format):
    """A card with one word format, in a home with no sound server."""
    (folder / "card.raw").write_bytes(words.tobytes())
    (folder / ".asoundrc").write_text(f"""
        pcm.card {{ type file; slave.pcm {{ type null }}; file "/dev/null"; infile "{folder}/card.raw" }}
        pcm.wired {{
            type plug; hint.description w
            slave {{ pcm card; format {word_format}; channels {words.shape[1]}; rate 48000 }}
        }}""")
    return {"HOME": str(folder), "PATH": os.environ["PATH"]}


def words(bits, kept_bits=None, dc=0.0, db=80):
    pressure_pa = np.stack([sound.tone(1000, db, 12)] * 2, axis=1)
    spare = 2 ** (bits - (kept_bits or bits))
    return (np.round((pressure_pa / sound.PA_PER_UNIT + dc) * 2 ** (bits - 1) / spare) * spare).astype("<i4")


@pytest.mark.parametrize(
    ("samples", "word_format"),
    [
        (words(16).astype("<i2"), "S16_LE"),
        (words(24).view(np.uint8).reshape(-1, 2, 4)[..., :3], "S24_3LE"),
        (words(32, 24), "S32_LE"),
        (words(32, 18, dc=-0.06), "S32_LE"),
    ],
    ids=["16", "24", "24 in 32", "18 in 32 with DC"],
)
def test_failure_06_and_08_word_formats_agree_with_no_sound_server(
    samples, word_format, tmp_path, broker, node
):
    seen = broker.subscribe()
    daemon = node(env=alsa_file_device(tmp_path, samples, word_format), audio={"device": "wired"}).start()
    first = seen.wait_for(1)[0]
    daemon.stop()
    assert (first["laeq_db"], first["lcpeak_db"]) == pytest.approx((80, 83.2), abs=0.5)
    assert first["laeq_db"] == pytest.approx(80, abs=0.1)


@pytest.mark.parametrize("samples", [words(24, db=55), words(32, db=80) << 8], ids=["down", "up"])
def test_failure_06_words_shifted_by_8_bits_fail_the_check(samples, tmp_path, broker, node):
    daemon = node(env=alsa_file_device(tmp_path, samples, "S32_LE"), audio={"device": "wired"})
    assert "shifted by 8 bits" in daemon.command("check", status=2).stdout


def test_channels_of_a_larger_card(tmp_path, broker, node):
    card = np.stack([words(32, db=db)[:, 0] for db in (50, 60, 70, 80)], axis=1)
    daemon = node(
        env=alsa_file_device(tmp_path, card, "S32_LE"), audio={"device": "wired", "channels": [4, 3]}
    )
    assert "80.0 and 70.0 dB(A)" in daemon.command("check").stdout


def test_a_mono_device_with_only_44_1_khz(tmp_path, broker, node):
    shutil.which("jackd") or lacking("needs jackd")
    env = os.environ | {
        "JACK_DEFAULT_SERVER": f"rig{os.getpid()}",
        "JACK_NO_START_SERVER": "1",
        "JACK_NO_AUDIO_RESERVATION": "1",
        "HOME": str(tmp_path),
    }
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        ["jackd", "-r", "-d", "dummy", "-r", "44100", "-p", "4096", "-C", "1"], env=env, **quiet
    ) as server:
        try:
            seen = broker.subscribe()
            daemon = node(env=env, audio={"device": "system"}).start()
            assert (
                seen.wait_for_health(microphone="running")["microphone_detail"]
                == "system, inputs [1] at 44100 Hz"
            )
            readings = seen.wait_for(2)
            daemon.stop()
        finally:
            server.terminate()
    assert all(reading["duration_s"] == 8 and "silence" in reading["flags"] for reading in readings)


def captured(arrivals, rate=48_000):
    stream, block = Stream(rate, 1, [1]), bytearray(rate)
    return [each for time_s, overflow in arrivals for each in stream.add(Block(block, overflow, time_s))]


@pytest.mark.parametrize("rate", [48_000, 44_100])
@pytest.mark.parametrize("block", [33, 45, 62, 63])
@pytest.mark.parametrize(("lost_s", "overflow"), [(0.2, False), (4, False), (0.01, True)])
def test_failure_04_lost_frames_are_flagged_in_their_own_window(rate, block, lost_s, overflow):
    arrivals = [(100 + (n + 1) / 4 + lost_s * (n >= block), overflow and n == block) for n in range(140)]
    windows = captured(arrivals, rate)
    assert ["gap" in each.window.flags for each in windows] == [False, True, False, False]
    assert [each.start_monotonic_s for each in windows] == pytest.approx(
        [100, 108, 116 + lost_s, 124 + lost_s], abs=0.011
    )


def test_failure_04_a_stall_that_loses_nothing_is_no_gap():
    arrivals = [(max((n + 1) / 4, 10 + n / 1000) if n > 29 else (n + 1) / 4, False) for n in range(100)]
    assert [(round(each.start_monotonic_s, 2), each.window.flags) for each in captured(arrivals)] == [
        (0, set()),
        (8, set()),
        (16, set()),
    ]


@given(st.floats(-500e-6, 500e-6), st.integers(0, 100))
def test_card_drift_and_jitter_never_let_the_times_wander(drift, seed):
    timeline, delays_s = Timeline(48_000), np.random.default_rng(seed).exponential(0.01, 14_400)
    for n, delay_s in enumerate(delays_s, start=1):
        timeline.add(12_000, n / 4 * (1 + drift) + delay_s, False)
        if n % 32 == 0:
            assert timeline.place(n / 4 - 8, n / 4) == (
                pytest.approx((n / 4 - 8) * (1 + drift), abs=0.02),
                False,
            )


def test_what_was_heard_before_a_device_failed_is_kept_but_does_not_count():
    stream = Stream(48_000, 1, [1])
    assert not any(stream.add(Block(bytearray(48_000), False, n / 4)) for n in range(1, 13))
    (rest,) = stream.end()
    assert (rest.window.duration_s, rest.window.flags) == (3, {"gap", "short_window"})
