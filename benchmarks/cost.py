"""CPU time for one 8 s two-channel window, on one thread"""

import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.figure import Figure, street_pa
from benchmarks.timing import medians_ms, usage
from dinwatch.core.model import Model
from dinwatch.core.model_file import runtime
from dinwatch.core.units import WINDOW_S, Floats
from tests.rig import sound
from tests.rig.common import DINWATCH
from tests.rig.mosquitto import Mosquitto
from tests.rig.node import Node, replay

_PAPER_MODEL = Path("build/paper.tflite")
_HAMMING = np.hamming(512).astype(np.float32)
_WINDOWS = 225  # half an hour


def _stft(pressure_pa: Floats) -> list[Floats]:
    """The paper's STFT at its cheapest in numpy: single precision, in pieces that stay in the cache."""
    frames = sliding_window_view(pressure_pa, 512, axis=1)[:, ::256]
    return [
        np.fft.rfft(channel[i : i + 100] * _HAMMING, norm="ortho")[-1].copy()
        for channel in frames
        for i in range(0, len(channel), 100)
    ]


def measure(folder: Path) -> Iterator[Figure]:
    if not _PAPER_MODEL.exists():
        subprocess.run(
            [sys.executable, "-m", "benchmarks.paper_network", _PAPER_MODEL], check=True, capture_output=True
        )
    paper, model, window_pa = runtime()[1](str(_PAPER_MODEL), num_threads=1), Model(), street_pa()
    paper.allocate_tensors()
    ms = medians_ms(
        {"stft": lambda: _stft(window_pa), "paper": paper.invoke, "ours": lambda: model.score(window_pa)},
        10,
        5,
    )
    yield Figure("A bare float32 STFT, ms", ms["stft"])
    yield Figure("The paper's network in int8 with that STFT, ms", ms["paper"] + ms["stft"])
    yield Figure("Samples to annoyance, ms", ms["ours"])
    yield Figure(
        "Times cheaper than the paper's network", (ms["paper"] + ms["stft"]) / ms["ours"], at_least=10
    )

    streets_pa = np.concatenate([street_pa(seed) for seed in range(5)], axis=1)
    short = sound.write(folder / "short.wav", window_pa)
    long = sound.write(folder / "long.wav", np.tile(streets_pa, _WINDOWS // 5))
    with closing(Mosquitto(folder).start()) as broker:

        def daemon_s(path: Path) -> float:
            node = Node(folder, broker.url, audio=replay(path))
            return statistics.median(
                usage([*DINWATCH, "run", "--config", node.config]).cpu_s for _ in range(3)
            )

        window_ms = 1000 * (daemon_s(long) - daemon_s(short)) / (_WINDOWS - 1)
    yield Figure("A window through the daemon, from a WAV file to the broker's answer, ms", window_ms)
    yield Figure("The same in bare STFTs", window_ms / ms["stft"], at_most=10)

    analyze = [*DINWATCH, "analyze", "--full-scale-db", 120, "--format", "jsonl"]
    yield Figure(
        "`analyze` on one 8 s file, start-up included, s",
        statistics.median(usage([*analyze, short]).wall_s for _ in range(5)),
    )
    for name, rate_hz in (("wav", 48_000), ("flac", 48_000), ("wav", 44_100), ("mp3", 44_100)):
        path = folder / f"{rate_hz}.{name}"
        sound.write(path, np.tile(streets_pa[:, : 5 * WINDOW_S * rate_hz], _WINDOWS // 5), rate_hz)
        cpu_s = statistics.median(usage([*analyze, path]).cpu_s for _ in range(3))
        yield Figure(
            f"`analyze` on 30 min of stereo {name.upper()} at {rate_hz / 1000:g} kHz, times real time",
            _WINDOWS * WINDOW_S / cpu_s,
            at_least=400,
        )
    one_s, all_s = (usage([*analyze, *[long] * 4, *jobs]).wall_s for jobs in (["--jobs", 1], []))
    yield Figure(f"`analyze` on four files, speed-up on {os.cpu_count()} cores", one_s / all_s)
