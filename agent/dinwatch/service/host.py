"""The machine's vital signs. Each is None where the system does not give it."""

import contextlib
import os
import shutil
import time
from pathlib import Path


def _own_processes() -> list[Path]:
    with contextlib.suppress(OSError):
        children = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
        return [Path("/proc", name) for name in ("self", *children)]
    return [Path("/proc/self")]


def memory_megabytes() -> float | None:
    try:
        texts = [(process / "smaps_rollup").read_text() for process in _own_processes()]
        return round(sum(int(text.partition("Pss:")[2].split()[0]) for text in texts) * 1024 / 1e6, 1)
    except (OSError, IndexError):
        return None


def temperature_c() -> float | None:
    try:
        return round(int(Path("/sys/class/thermal/thermal_zone0/temp").read_text()) / 1000, 1)
    except (OSError, ValueError):
        return None


def free_megabytes(directory: Path) -> float | None:
    try:
        return round(shutil.disk_usage(directory).free / 1e6, 1)
    except OSError:
        return None


class CpuMeter:
    def __init__(self) -> None:
        self._last = self._sample()

    def percent(self) -> float | None:
        """Of one core, since the last call that was at least a second after the one before."""
        cpu_s, now_s = sample = self._sample()
        last_cpu_s, last_s = self._last
        if now_s - last_s < 1:
            return None
        self._last = sample
        return round(100 * max(0, cpu_s - last_cpu_s) / (now_s - last_s), 2)

    @staticmethod
    def _sample() -> tuple[float, float]:
        cpu_s = sum(os.times()[:4])
        for child in _own_processes()[1:]:
            with contextlib.suppress(OSError):
                ticks = (child / "stat").read_text().rpartition(")")[2].split()[11:13]
                cpu_s += sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
        return cpu_s, time.monotonic()
