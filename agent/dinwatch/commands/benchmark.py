"""Time the node's work for one 8 s two-channel window on this machine, and print the real-time margin.

example:
  dinwatch benchmark
"""

import argparse
import json
import platform
import resource
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

from dinwatch.core import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", type=Path, metavar="FILE", help="a .tflite file (default: the shipped model)"
    )
    parser.add_argument(
        "--windows", type=arguments.whole_number(1, 10_000), default=30, metavar="N", help="default: 30"
    )
    parser.add_argument("--format", choices=("table", "json"), default="table")


def run(options: argparse.Namespace) -> int:
    import numpy as np

    from dinwatch.core.model import Model
    from dinwatch.core.pipeline import Pipeline
    from dinwatch.core.units import WINDOW_S, WINDOW_SAMPLES
    from dinwatch.core.windows import Window

    model = Model(options.model)
    samples = 0.01 * np.random.default_rng(0).standard_normal((2, WINDOW_SAMPLES), dtype=np.float32)
    pipeline = Pipeline(model, [110])
    window_s = _median_s(lambda: pipeline.measure(Window(samples, WINDOW_S)), options.windows)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    figures = {
        "machine": platform.machine(),
        "software": f"Python {platform.python_version()}, numpy {np.__version__}, {model.runtime}",
        "model": model.version,
        "model_ms": round(1000 * _median_s(lambda: model.score(samples), options.windows), 2),
        "model_and_levels_ms": round(1000 * window_s, 2),
        "percent_of_a_core": round(100 * window_s / WINDOW_S, 3),
        "times_real_time": round(WINDOW_S / window_s, 1),
        "peak_megabytes": round(peak * (1 if sys.platform == "darwin" else 1024) / 1e6),
    }
    print(
        json.dumps(figures)
        if options.format == "json"
        else "\n".join(f"{k:<21}{v}" for k, v in figures.items())
    )
    return 0


def _median_s(work: Callable[[], object], repeats: int) -> float:
    times_s = []
    for _ in range(repeats + 1):
        began_s = time.process_time()
        work()
        times_s.append(time.process_time() - began_s)
    return statistics.median(times_s[1:])
