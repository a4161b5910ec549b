"""Exact psychoacoustics of one channel of 8 s, against metasona 0.2.2 and phonometry 3.3.0"""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.figure import Figure, street_pa
from benchmarks.timing import medians_ms
from dinwatch_convert import psychoacoustics as exact

_PEERS = Path("build/peers")
_FIRST_CALL = "import numpy, dinwatch_convert.psychoacoustics as p; p.metrics(numpy.ones(12000), 48000)"


def _peers_python() -> Path:
    """The peers need Python 3.13; PEERS_PYTHON may name one."""
    if not (_PEERS / "installed").exists():
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run(
            [*uv, "venv", "--clear", "--python", os.environ.get("PEERS_PYTHON", "3.13"), _PEERS], check=True
        )
        subprocess.run(
            [*uv, "pip", "install", "--python", _PEERS, "metasona==0.2.2", "phonometry==3.3.0"], check=True
        )
        (_PEERS / "installed").touch()
    return _PEERS / "bin" / "python"


def measure(folder: Path) -> Iterator[Figure]:
    signal = street_pa()[0].astype(float)
    np.save(folder / "signal.npy", signal)
    contests = {
        "Loudness with sharpness": (lambda: exact.sharpness(exact.loudness(signal, 48_000)), "metasona", 3),
        "Roughness": (lambda: exact.roughness(signal, 48_000), "metasona", 3),
        "Tonality": (lambda: exact.tonality(signal, 48_000), "metasona", 3),
        "Fluctuation strength": (lambda: exact.fluctuation_strength(signal, 48_000), "phonometry", 2),
        "Annoyance from a signal": (lambda: exact.metrics(signal, 48_000), "phonometry", 10),
    }
    command = [_peers_python(), "-P", Path(__file__).with_name("peers.py"), folder / "signal.npy"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peers:
        assert peers.stdin and peers.stdout
        for name, (work, peer, target) in contests.items():
            ours_ms, theirs_ms = [], []
            for _ in range(5):
                ours_ms.append(medians_ms({name: work}, 1)[name])
                print(name, file=peers.stdin, flush=True)
                theirs_ms.append(float(peers.stdout.readline()))
            ours, theirs = statistics.median(ours_ms), statistics.median(theirs_ms)
            yield Figure(
                f"{name}: {ours:.0f} ms against {peer}'s {theirs:.0f} ms; times faster",
                theirs / ours,
                at_least=target,
            )
    for name in ("Import and first call, compiling, s", "The same once the code is cached, s"):
        began_s = time.monotonic()
        subprocess.run(
            [sys.executable, "-c", _FIRST_CALL], check=True, env=os.environ | {"NUMBA_CACHE_DIR": str(folder)}
        )
        yield Figure(name, time.monotonic() - began_s)
