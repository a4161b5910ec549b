"""CPU time, of functions and of whole commands."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple


def medians_ms(
    contenders: Mapping[str, Callable[[], object]], rounds: int, repeats: int = 1
) -> dict[str, float]:
    """Contenders take turns, so that the machine's moods fall on all of them."""
    times_ms: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, work in contenders.items():
            work()  # to fill the caches
            for _ in range(repeats):
                began_s = time.process_time()
                work()
                times_ms[name].append(1000 * (time.process_time() - began_s))
    return {name: statistics.median(values) for name, values in times_ms.items()}


class Usage(NamedTuple):
    cpu_s: float
    wall_s: float
    peak_megabytes: float


# Run from a small parent, since a child's peak memory starts at its parent's size.
_METER = """
import os, subprocess, sys, time
began_s = time.monotonic()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, used = os.wait4(child.pid, 0)
print(used.ru_utime + used.ru_stime, time.monotonic() - began_s, used.ru_maxrss * 1024 / 1e6)
sys.exit(bool(status))
"""


def usage(command: Sequence[object]) -> Usage:
    done = subprocess.run([sys.executable, "-c", _METER, *map(str, command)], capture_output=True, text=True)
    assert done.returncode == 0, (command, done.stderr)
    return Usage(*map(float, done.stdout.split()))
