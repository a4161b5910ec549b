"""Runs the benchmarks, or those named, and prints Markdown. The exit status is 1 if a target is missed."""

import importlib
import os
import sys
import tempfile
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

PARTS = ("cost", "live", "exact", "durability", "wear", "jury", "city", "quality", "scaling")

missed = False
for part in sys.argv[1:] or PARTS:
    if part not in PARTS:
        sys.exit(f"choose from: {' '.join(PARTS)}")
    module = importlib.import_module(f"benchmarks.{part}")
    print(f"\n## {module.__doc__}\n\n| Figure | Measured | Target |\n|---|---|---|", flush=True)
    Path("build").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir="build") as folder:  # on a real disk, which /tmp may not be
        for figure in module.measure(Path(folder).absolute()):
            print(figure, flush=True)
            missed |= not figure.met
sys.exit(missed)
